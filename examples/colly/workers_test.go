package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gocolly/colly/v2"
	"github.com/gocolly/colly/v2/queue"
	"github.com/polite/polite"
)

const (
	workers   = 8 // as many as the example's MaxTotal
	fastHosts = 48
	pagesEach = 20
	latency   = 100 * time.Millisecond
)

// A web is many hosts in memory, of which those named slow ask for 10 s between pages.
type web struct {
	mu                    sync.Mutex
	pages, open, mostOpen int
	lastFast              time.Time // when a fast host last answered
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	w.mu.Lock()
	w.open++
	w.mostOpen = max(w.mostOpen, w.open)
	w.mu.Unlock()

	time.Sleep(latency)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.open--
	answer, isSlow := httptest.NewRecorder(), strings.HasPrefix(req.URL.Host, "slow")
	if req.URL.Path != "/robots.txt" {
		w.pages++
	} else if isSlow {
		fmt.Fprint(answer, "User-agent: *\nCrawl-delay: 10\n")
	}
	if !isSlow {
		w.lastFast = time.Now()
	}
	resp := answer.Result()
	resp.Request = req
	return resp, nil
}

// A crawler fetches the URLs through base, no more than workers at once.
type crawler func(base http.RoundTripper, urls []string) error

func withMaxTotal(base http.RoundTripper, urls []string) error {
	return visitAll(newCollector(base), urls)
}

func withParallelism(base http.RoundTripper, urls []string) error {
	c := withoutMaxTotal(base, colly.Async())
	if err := c.Limit(&colly.LimitRule{DomainGlob: "*", Parallelism: workers}); err != nil {
		return err
	}
	return visitAll(c, urls)
}

func withQueue(base http.RoundTripper, urls []string) error {
	q, err := queue.New(workers, nil)
	if err != nil {
		return err
	}
	for _, url := range urls {
		if err := q.AddURL(url); err != nil {
			return err
		}
	}
	return q.Run(withoutMaxTotal(base))
}

func withoutMaxTotal(base http.RoundTripper, options ...colly.CollectorOption) *colly.Collector {
	c := colly.NewCollector(options...)
	c.SetRequestTimeout(0)
	c.WithTransport(polite.NewTransport(base, polite.Options{}))
	return c
}

func visitAll(c *colly.Collector, urls []string) error {
	defer c.Wait()
	for _, url := range urls {
		if err := c.Visit(url); err != nil {
			return err
		}
		synctest.Wait() // so that the requests line up in the same order in every run
	}
	return nil
}

// timeFastHosts returns how long the fast hosts take when so many slow ones are crawled with them.
func timeFastHosts(t *testing.T, crawl crawler, slowHosts int) (took time.Duration) {
	var urls []string
	for page := range pagesEach {
		for host := range slowHosts {
			urls = append(urls, fmt.Sprintf("http://slow%d.test/%d", host, page))
		}
		for host := range fastHosts {
			urls = append(urls, fmt.Sprintf("http://fast%d.test/%d", host, page))
		}
	}
	synctest.Test(t, func(t *testing.T) {
		w, start := new(web), time.Now()
		if err := crawl(w, urls); err != nil {
			t.Fatal(err)
		}
		if w.pages != len(urls) || w.mostOpen != workers {
			t.Errorf("the hosts got %d pages, up to %d at once; want %d and %d", w.pages, w.mostOpen, len(urls), workers)
		}
		took = w.lastFast.Sub(start)
	})
	return took
}

func TestTwoSlowHosts(t *testing.T) {
	for _, c := range []struct {
		name        string
		crawl       crawler
		least, most float64 // times slower
	}{
		{"Parallelism", withParallelism, 12.5, 13.5},
		{"queue", withQueue, 12.5, 13.5},
		{"MaxTotal", withMaxTotal, 0.95, 1.05},
	} {
		t.Run(c.name, func(t *testing.T) {
			alone, beside := timeFastHosts(t, c.crawl, 0), timeFastHosts(t, c.crawl, 2)
			factor := float64(beside) / float64(alone)
			t.Logf("the fast hosts take %v alone and %v beside two slow ones, or %.2f times as long", alone, beside, factor)
			if factor < c.least || factor > c.most {
				t.Errorf("want from %v to %v times", c.least, c.most)
			}
		})
	}
}
