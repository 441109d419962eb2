package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

type sites map[string]*demo.Site

func (s sites) RoundTrip(req *http.Request) (*http.Response, error) {
	if site := s[req.URL.Host]; site != nil {
		return site.RoundTrip(req)
	}
	return nil, errors.New("connection refused")
}

func TestSlowAndDeadHostsHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		web := sites{"slow.test": {Delay: 80 * time.Second}, "dead.test": nil}
		for i := range 200 {
			web[fmt.Sprintf("h%d.test", i)] = &demo.Site{Delay: time.Second}
		}
		var urls []*url.URL
		for name := range web {
			for _, path := range []string{"/1", "/2", "/cart", "/3"} {
				urls = append(urls, &url.URL{Scheme: "http", Host: name, Path: path})
			}
		}
		var mu sync.Mutex
		doneAt, start := map[string]time.Duration{}, time.Now()
		crawl(polite.Wrap(&http.Client{Transport: web}, polite.Options{}), urls, 2, func(url string, _ error) {
			mu.Lock()
			defer mu.Unlock()
			doneAt[url] = time.Since(start)
		})

		if len(doneAt) != len(urls) {
			t.Errorf("%d of %d URLs were reported", len(doneAt), len(urls))
		}
		delete(web, "dead.test")
		for name, site := range web {
			r, took := site.Report(), doneAt["http://"+name+"/3"]
			if r.Pages != 3 || r.Forbidden != 0 || r.ShortestGap != site.Delay || took != 2*site.Delay {
				t.Errorf("%s saw %v, and was done after %v", name, r, took)
			}
		}
	})
}
