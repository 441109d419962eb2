package webtest

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestEventsAndLog(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(after(sec, forAll("Disallow: /no\x1b")), status(503, "Retry-After: 60"))
		w.page = sequence(status(429, "Retry-After: 5"), status(200))
		var events []string
		var log strings.Builder
		var c *crawler
		c = w.crawler(polite.Options{
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
			OnEvent: func(e polite.Event) {
				c.Stats() // which would deadlock under any lock
				events = append(events, fmt.Sprintf("%s %s %s %d %v %s %t", e.Kind, e.Host, e.URL, e.StatusCode, e.Duration, e.Reason, e.Err != nil))
			},
		})
		c.want("http://ann:secret@a.test/no%1B", polite.ErrDisallowed)
		c.want("/busy", nil)
		c.wantIn(polite.NoWait(w.Context()), "/now", polite.ErrThrottled)
		c.want("/later", nil)
		c.want("http://b.test/", polite.ErrUnreachable)

		want := []string{
			"fetched a.test http://a.test/robots.txt 200 1s  false",
			"refused a.test http://ann:xxxxx@a.test/no%1B 0 0s  true",
			"paused a.test http://a.test/busy 429 5s  false",
			"refused a.test http://a.test/now 0 0s pause true",
			"waited a.test http://a.test/later 0 5s pause false",
			"refresh-failed b.test http://b.test/robots.txt 503 0s  true",
			"refused b.test http://b.test/ 0 0s  true",
		}
		if !slices.Equal(events, want) {
			w.Errorf("got\n%s", strings.Join(events, "\n"))
		}
		if text := log.String(); strings.Count(text, "\n") != len(want) || strings.ContainsAny(text, "\x1b") ||
			!strings.Contains(text, `level=WARN msg="polite: paused" host=a.test url=http://a.test/busy status=429 duration=5s`) {
			w.Errorf("the log is\n%s", text)
		}
	})
}

func TestSlowOrPanickingHookHoldsUpNoQueue(t *testing.T) {
	inFakeTime(t, func(w *web) {
		var log lockedBuffer
		w.crawler(polite.Options{
			MinDelay: sec, MaxInFlight: 1, Logger: slog.New(slog.NewTextHandler(&log, nil)),
			OnEvent: func(e polite.Event) {
				if e.Kind == polite.EventWaited {
					time.Sleep(time.Minute)
				}
				panic("boom")
			},
		}).queue(3).finish()
		if w.wantPagesAt(0, 1, 2); strings.Count(log.String(), "panic=boom") != 3 {
			w.Errorf("the log is\n%s", log.String())
		}
	})
}

type lockedBuffer struct {
	sync.Mutex
	strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Builder.Write(p)
}

func TestHookMayRequestTheHostThatWasFetched(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots, w.page = forAll("Crawl-delay: 10"), reply(200, "text")
		var c *crawler
		var hooks atomic.Int32
		c = w.crawler(polite.Options{CacheTTL: 25 * sec, Timeout: sec, OnEvent: func(e polite.Event) {
			if e.Kind == polite.EventFetched {
				c.want("/sitemap.xml", nil)
				time.Sleep(2 * sec)
				hooks.Add(1)
			}
		}})
		if c.want("/", nil); hooks.Load() != 1 {
			w.Error("the request returned before the event had been handled")
		}
		c.queue(2).finish() // The second of these refreshes the rules from the head of the queue.
		if w.wantPagesAt(0, 10, 20, 30.01, 40.01); hooks.Load() != 2 {
			w.Errorf("%d hooks have ended", hooks.Load())
		}
	})
}

func TestHookMayUseTheOnlyConnection(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.base.MaxConnsPerHost = 1
		w.page = reply(200, "hello")
		var c *crawler
		c = w.crawler(polite.Options{MinDelay: sec, OnEvent: func(e polite.Event) {
			if e.Kind == polite.EventFetched {
				time.Sleep(ms)
				c.wantIn(w.within(time.Hour), "/sitemap.xml", nil)
			}
		}})
		c.want("/", nil)
		if w.now() > time.Minute {
			w.Errorf("the page returned at %v", w.now())
		}
	})
}
