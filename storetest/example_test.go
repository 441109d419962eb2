package storetest_test

import (
	"testing"

	"github.com/polite/polite"
	"github.com/polite/polite/filestore"
	"github.com/polite/polite/storetest"
)

func ExampleRun() {
	// This is the body of a test, such as TestContract.
	_ = func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) polite.Store {
			store, err := filestore.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			return store
		})
	}
}
