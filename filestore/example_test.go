package filestore_test

import (
	"log"

	"github.com/polite/polite"
	"github.com/polite/polite/filestore"
)

func ExampleOpen() {
	store, err := filestore.Open("state")
	if err != nil {
		log.Fatal(err)
	}
	client := polite.Wrap(nil, polite.Options{UserAgent: "MyBot/1.0", Store: store})
	defer client.CloseIdleConnections()
}
