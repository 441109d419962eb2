package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/polite/polite"
)

func TestIndexer(t *testing.T) {
	blog := httptest.NewServer(http.HandlerFunc(serveBlog))
	defer blog.Close()
	var receipts strings.Builder
	listed, err := index(&receipts, blog.URL+"/")
	var fetched []string
	for line := range strings.Lines(receipts.String()) {
		var r polite.Receipt
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		fetched = append(fetched, r.URL)
	}
	paths := func(urls []string) string { return strings.ReplaceAll(strings.Join(urls, " "), blog.URL, "") }
	if err != nil || paths(listed) != "/ /post" || paths(fetched) != "/ /tags /post /gone" {
		t.Errorf("it listed %q and fetched %q: %v", paths(listed), paths(fetched), err)
	}
}
