package webtest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestDownloadsOfOneHost(t *testing.T) {
	for _, try := range []struct {
		opts polite.Options
		want []float64
	}{
		{polite.Options{}, append(make([]float64, 8), 30)},
		{polite.Options{MaxInFlight: 9}, append(make([]float64, 9), 30)},
		{polite.Options{MaxDownloads: 2}, []float64{0, 0, 30, 30, 60}},
		{polite.Options{MaxDownloads: 1, MinDelay: sec}, []float64{0, 30, 60}},
		{polite.Options{MaxDownloads: -1}, make([]float64, 20)},
		{polite.Options{MaxTotal: 2}, []float64{0, 0, 30, 30, 60}},
	} {
		inFakeTime(t, func(w *web) {
			w.page = drip(30 * sec)
			w.crawler(try.opts).queue(len(try.want)).finish()
			w.wantPagesAt(try.want...)
		})
	}
}

var oneAtATime = []polite.Options{{MaxDownloads: 1}, {MaxTotal: 1}}

func TestBodyCountsOnlyWhileSomebodyReadsIt(t *testing.T) {
	for _, opts := range oneAtATime {
		inFakeTime(t, func(w *web) {
			w.page = sequence(drip(time.Minute), status(200))
			c := w.crawler(opts)
			resp, err := c.Get("http://a.test/")
			if err != nil {
				w.Fatal(err)
			}
			defer resp.Body.Close()
			time.Sleep(300 * ms)
			w.wantThrottled(c.get(polite.NoWait(w.Context()), "/"), polite.ReasonMaxInFlight, 400*ms)
			c.want("/", nil)
			c.start(func() { _, _ = io.ReadAll(resp.Body) })
			w.wantThrottled(c.get(w.within(sec), "/"), polite.ReasonMaxInFlight, 2100*ms)
			c.want("/", nil)
			w.wantPagesAt(0, 1, 60)
		})
	}
}

func TestEventStreamHoldsNoPlace(t *testing.T) {
	for _, opts := range oneAtATime {
		inFakeTime(t, func(w *web) {
			w.page = func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Content-Type", "Text/Event-Stream; charset=utf-8")
				drip(time.Minute)(rw, r)
			}
			w.crawler(opts).queue(3).finish()
			w.wantPagesAt(0, 0, 0)
		})
	}
}

func TestPlacesGoInOrderToRequestsWhoseHostIsReady(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(sec, status(200))
		c := w.crawler(polite.Options{UserAgent: "Ours", MaxTotal: 1, Hosts: map[string]polite.HostOptions{"slow.test": {MinDelay: 3500 * ms}}})
		arrivals := strings.Fields("slow.test/1 slow.test/2 a.test/1 a.test/2 b.test/1 a.test/3 b.test/2")
		for _, url := range arrivals {
			_ = c.Check(w.Context(), "http://"+url)
		}
		for _, url := range arrivals {
			c.start(func() { c.want("http://"+url, nil) })
		}
		c.finish()
		var got []string
		for _, page := range w.pages() {
			got = append(got, page.Host+page.RequestURI)
		}
		if w.wantPagesAt(0, 1, 2, 3, 4, 5, 6); strings.Join(got, " ") != "slow.test/1 a.test/1 a.test/2 b.test/1 slow.test/2 a.test/3 b.test/2" {
			w.Errorf("the order was %v", got)
		}
	})
}

func TestWaitingForTheFleetHoldsNoPlace(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 10"), func(w *web, store *memoryStore, a, _ *crawler) {
		a.want("/", nil)
		b := w.crawler(polite.Options{Store: store, MaxTotal: 1}).queue(1)
		b.want("http://b.test/", nil)
		b.finish()
		w.wantPagesAt(0, 0, 10)
	})
}

func TestNoWaitIsNotStuckBehindAWaitForRoom(t *testing.T) {
	for i, opts := range oneAtATime {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			inFakeTime(t, func(w *web) {
				store := newMemoryStore()
				store.latency, opts.Store, opts.UserAgent = ms, store, "Ours"
				w.page = sequence(drip(time.Hour), status(200))
				c := w.crawler(opts)
				_ = c.Check(w.Context(), "http://a.test/")
				c.queue(2) // The first is asking the Store.
				if err := c.get(polite.NoWait(w.Context()), "/"); !errors.Is(err, polite.ErrThrottled) || w.now() > sec {
					w.Errorf("got %v after %v", err, w.now())
				}
				c.finish()
			})
		})
	}
}
