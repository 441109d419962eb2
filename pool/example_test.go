package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/pool"
)

func Example() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "User-agent: *\nDisallow: /cart") }))
	defer site.Close()
	urls := []string{site.URL + "/about", site.URL + "/cart"}

	client := polite.Wrap(nil, polite.Options{UserAgent: "MyBot/1.0", Timeout: time.Minute, MaxTotal: 256})
	p := pool.New(client, pool.Options{})
	err := p.Run(context.Background(), slices.Values(urls), func(r pool.Result) error {
		if r.Err != nil {
			fmt.Println(path.Base(r.URL), "is forbidden:", errors.Is(r.Err, polite.ErrDisallowed))
			return nil //nolint:nilerr // One page's error doesn't stop the crawl.
		}
		page, err := io.ReadAll(r.Response.Body)
		if err != nil {
			return pool.ErrRetry
		}
		fmt.Println(path.Base(r.URL), "has", len(page), "bytes") // Pass its links to p.Add here.
		return nil
	})
	if err != nil {
		log.Print(err)
	}
	// Unordered output:
	// about has 29 bytes
	// cart is forbidden: true
}
