package pace

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/polite/polite/internal/lru"
	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func newHosts(budget int64) *Hosts {
	return NewHosts(Config{MaxPause: time.Hour, MaxInFlight: 4, MaxFailures: 5, MaxDownloads: 8, MaxTotal: math.MaxInt}, lru.NewBudget(budget))
}

func rulesOf(hs *Hosts, id uint64, lines string) *Rules {
	r := new(Rules)
	r.Init(hs.config, id, match.Compile(parse.Bytes([]byte("User-agent: *\n"+lines)), "any"), 0)
	return r
}

// After each pause of a long run, exactly those must be left whose turn still comes in time.
func TestEachPauseRefusesTheHopelessWithoutAScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 2000
		hs, start := newHosts(1<<20), time.Now()
		rules := rulesOf(hs, 1, "Crawl-delay: 1")
		for range n {
			hs.Join("a", Request{Patience: Patience{Deadline: start.Add(n * time.Second)}, Rules: rules}, start)
		}
		q, scans := &hs.get("a").queue, 0
		for seconds := 1; seconds <= 1000; seconds++ {
			if hs.Pause("a", time.Duration(seconds)*time.Second); q.len() != n-seconds {
				t.Fatalf("%d wait through a pause of %d s", q.len(), seconds)
			}
			if q.changes == 0 {
				scans++
			}
		}
		if scans > 40 {
			t.Errorf("1,000 pauses took %d scans", scans)
		}
	})
}

func TestPauseRefusesNobodyWhomACancelHasSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hs, start := newHosts(1<<20), time.Now()
		rules := rulesOf(hs, 1, "Crawl-delay: 1")
		var waiters []*Waiter
		for range 1000 {
			waiters = append(waiters, hs.Join("a", Request{Rules: rules}, start))
		}
		last := hs.Join("a", Request{Patience: Patience{Deadline: start.Add(1002 * time.Second)}, Rules: rules}, start)
		hs.Pause("a", time.Second)
		waiters[500].Leave()
		for _, seconds := range []time.Duration{2, 3} {
			if hs.Pause("a", seconds*time.Second); (last.Poll(nil, start).Refusal != nil) != (seconds == 3) {
				t.Errorf("after a pause of %d s: %+v", seconds, last.Poll(nil, start))
			}
		}
	})
}
