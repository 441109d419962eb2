package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

// maxOutages caps the retries, since a robots.txt can be unreachable for ever.
const maxOutages = 3

// A host is its URLs that are still to fetch. It is always in exactly one
// place: with a worker, in the ready channel, or in a timer.
type host struct {
	urls    []string
	outages int
}

// crawl fetches urls with a fixed number of workers, and calls done for each.
// No worker ever waits for a turn, so a host with a long delay holds up no other.
func crawl(client *http.Client, urls []*url.URL, workers int, done func(url string, err error)) {
	hosts := map[string]*host{}
	for _, u := range urls {
		if hosts[u.Host] == nil {
			hosts[u.Host] = &host{}
		}
		hosts[u.Host].urls = append(hosts[u.Host].urls, u.String())
	}
	ready := make(chan *host, len(hosts))
	var unfinished sync.WaitGroup
	for _, h := range hosts {
		unfinished.Add(1)
		ready <- h
	}
	for range workers {
		go func() {
			for h := range ready {
				if wait := h.step(client, done); len(h.urls) == 0 {
					unfinished.Done()
				} else {
					time.AfterFunc(wait, func() { ready <- h })
				}
			}
		}()
	}
	unfinished.Wait()
	close(ready)
}

// step tries the host's next URL, and returns how long to leave the host alone.
func (h *host) step(client *http.Client, done func(url string, err error)) time.Duration {
	err := demo.Get(polite.NoWait(context.Background()), client, h.urls[0])
	if errors.Is(err, polite.ErrUnreachable) {
		h.outages++
	}
	at, later := polite.RetryAt(err)
	if wait := time.Until(at); later && h.outages <= maxOutages && wait < time.Hour {
		return wait
	}
	done(h.urls[0], err)
	h.urls = h.urls[1:]
	return 0
}
