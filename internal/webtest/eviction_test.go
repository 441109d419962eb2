package webtest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

// amongOthers sends a.test to the web, and answers for other hosts directly, with the given robots.txt.
func (w *web) amongOthers(robots string) http.RoundTripper {
	return baseFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Host == "a.test" {
			return w.base.RoundTrip(req)
		}
		return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(robots))}, nil
	})
}

func (c *crawler) visitHosts(from, to int) {
	for i := from; i < to; i++ {
		c.want(fmt.Sprintf("http://host%d.test/", i), nil)
	}
}

func TestEvictionForgetsRulesButNoGapOrPause(t *testing.T) {
	for _, try := range []struct {
		robots, page http.HandlerFunc
		refetchAt    float64
	}{
		{forAll("Crawl-delay: 200"), status(200), 0},
		{forAll(""), status(503, "Retry-After: 200"), 200},
	} {
		inFakeTime(t, func(w *web) {
			w.robots, w.page = try.robots, try.page
			c := w.crawlerOn(w.amongOthers(""), polite.Options{MaxCacheBytes: 50_000})
			c.want("/", nil)
			c.visitHosts(0, 500)
			c.want("/", nil)
			w.wantFetchesAt(0, try.refetchAt)
			w.wantPagesAt(0, 200)
		})
	}
}

func TestTinyCacheKeepsQueues(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = forAll("Crawl-delay: 1")
		c := w.crawlerOn(w.amongOthers(""), polite.Options{MaxCacheBytes: 1}).queue(3)
		c.visitHosts(0, 50)
		c.queue(1).finish()
		w.wantPagesAt(0, 1, 2, 3)
	})
}

func TestHostInUseIsNotEvicted(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawlerOn(w.amongOthers(""), polite.Options{MaxCacheBytes: 100_000})
		for i := 0; i < 1000; i += 5 {
			c.want("/", nil)
			c.visitHosts(i, i+5)
			c.visitHosts(i, i+5)
		}
		w.wantFetchesAt(0)
	})
}

func TestSizesAreCounted(t *testing.T) {
	inFakeTime(t, func(w *web) {
		const limit = 1 << 20
		big := "User-agent: *\nCrawl-delay: 1\nDisallow: /" + strings.Repeat("x", 100_000) + "\nUser-agent: other\nDisallow: /" + strings.Repeat("y", 400_000)
		c := w.crawlerOn(w.amongOthers(big), polite.Options{MaxCacheBytes: limit})
		if c.visitHosts(0, 1); c.Stats().CacheBytes < 100_000 || c.Stats().CacheBytes > 120_000 {
			w.Errorf("one site of 100,000 bytes counts as %d", c.Stats().CacheBytes)
		}
		c.visitHosts(1, 40)
		if s := c.Stats(); s.CacheBytes > limit || len(s.Hosts) != 40 {
			w.Errorf("%d bytes and %d running gaps, want all 40 within the limit", s.CacheBytes, len(s.Hosts))
		}
		time.Sleep(sec)
		if c.visitHosts(0, 1); c.Stats().Fetches != 41 {
			w.Error("the first site's rules were kept")
		}
	})
}

func TestEverMoreAgentsOnOneHost(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawlerOn(w.amongOthers(""), polite.Options{MaxCacheBytes: 20_000})
		for i := range 300 {
			req := request(w.Context(), "http://one.test/")
			req.Header.Set("User-Agent", fmt.Sprint("Bot", i))
			if err := do(c.Client, req); err != nil || c.Stats().CacheBytes > 20_000 {
				w.Fatalf("agent %d: %v, and %d bytes", i, err, c.Stats().CacheBytes)
			}
		}
	})
}
