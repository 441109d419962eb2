package main

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/polite/polite/pool"
)

// crawl fetches urls with a fixed number of workers, and calls done for each.
// No worker ever waits for a turn, so a host with a long delay holds up no other.
func crawl(client *http.Client, urls []*url.URL, workers int, done func(url string, err error)) {
	p := pool.New(client, pool.Options{Workers: workers})
	for _, u := range urls {
		p.Add(u.String())
	}
	// Run fails only if its context or the handler does.
	_ = p.Run(context.Background(), nil, func(r pool.Result) error {
		if r.Err == nil {
			_, r.Err = io.Copy(io.Discard, r.Response.Body)
		}
		done(r.URL, r.Err)
		return nil
	})
}
