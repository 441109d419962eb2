// Package demotest runs an example against the demo site, in memory and in fake time.
package demotest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/polite/polite/examples/internal/demo"
)

// Check fails t unless the site gets that many pages, politely, and the example prints each text.
func Check(t *testing.T, example func(io.Writer, http.RoundTripper, string) error, pages int, texts ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		site := &demo.Site{Delay: demo.Delay}
		var out strings.Builder
		if err := example(&out, site, "http://shop.test"); err != nil {
			t.Fatal(err)
		}
		if r := site.Report(); r.Pages != pages || r.Forbidden != 0 || r.ShortestGap != demo.Delay || r.RobotsFetches != 1 {
			t.Errorf("the server saw %v and %d fetches of robots.txt; want %d pages", r, r.RobotsFetches, pages)
		}
		for _, text := range texts {
			if !strings.Contains(out.String(), text) {
				t.Errorf("the output lacks %q:\n%s", text, &out)
			}
		}
	})
}
