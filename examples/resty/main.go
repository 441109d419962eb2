// Resty fetches from the demo site with a resty client that retries.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

func main() { demo.Run(os.Stdout, crawl) }

func crawl(out io.Writer, base http.RoundTripper, site string) error {
	// Set any proxy or TLS options on base: resty's setters can't reach it through polite.
	client := resty.New().
		SetTransport(polite.NewTransport(base, polite.Options{UserAgent: demo.UserAgent, Timeout: 10 * time.Second})).
		SetRetryCount(2).
		AddRetryCondition(shouldRetry)

	for _, path := range []string{"/", "/flaky", "/cart", "/about"} {
		switch resp, err := client.R().Get(site + path); {
		case errors.Is(err, polite.ErrDisallowed):
			fmt.Fprintf(out, "%s: refused on try %d\n", path, resp.Request.Attempt)
		case err != nil:
			return err
		default:
			fmt.Fprintf(out, "%s: %d on try %d\n", path, resp.StatusCode(), resp.Request.Attempt)
		}
	}
	return nil
}

// shouldRetry leaves out polite's refusals, which resty would otherwise retry.
func shouldRetry(resp *resty.Response, err error) bool {
	if _, later := polite.RetryAt(err); later || errors.Is(err, polite.ErrDisallowed) {
		return false
	}
	return err != nil || resp.StatusCode() >= http.StatusInternalServerError
}
