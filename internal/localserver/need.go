package localserver

import (
	"os"
	"testing"
)

// Need skips a test if one of the programs is missing, or in CI fails it.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		if _, err := Find(program); err != nil && os.Getenv("CI") == "true" {
			tb.Fatal(err)
		} else if err != nil {
			tb.Skip(err)
		}
	}
}
