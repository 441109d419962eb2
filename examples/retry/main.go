// Retry fetches from the demo site with go-retryablehttp above polite, so that each try is paced.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

func main() { demo.Run(os.Stdout, crawl) }

func crawl(out io.Writer, base http.RoundTripper, site string) error {
	client := retryablehttp.NewClient()
	client.HTTPClient = polite.Wrap(&http.Client{Transport: base}, polite.Options{UserAgent: demo.UserAgent})
	client.CheckRetry = polite.CheckRetry

	var try int
	client.Logger = nil
	client.RequestLogHook = func(_ retryablehttp.Logger, _ *http.Request, retries int) { try = retries + 1 }

	for _, path := range []string{"/", "/flaky", "/cart", "/about"} {
		switch resp, err := client.Get(site + path); {
		case errors.Is(err, polite.ErrDisallowed):
			fmt.Fprintf(out, "%s: refused on try %d\n", path, try)
		case err != nil:
			return err
		default:
			_ = resp.Body.Close()
			fmt.Fprintf(out, "%s: %d on try %d\n", path, resp.StatusCode, try)
		}
	}
	return nil
}
