package main

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/polite/polite"
)

// showProgress keeps a progress line on the terminal until stop returns.
func (d *downloader) showProgress() (stop func()) {
	if !d.console.isTerminal {
		return func() {}
	}
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		defer d.console.progress("")
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case now := <-tick:
				done, total := d.tally.progress()
				d.console.progress(fmt.Sprintf("%d of %d done%s", done, total, waitingFor(d.transport.Stats(), now)))
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

// waitingFor names the host whose next turn is furthest away.
func waitingFor(stats polite.Stats, now time.Time) string {
	hosts := slices.DeleteFunc(stats.Hosts, func(h polite.HostStats) bool { return h.Queued+h.InFlight == 0 })
	if len(hosts) == 0 && len(stats.Fetching) > 0 {
		return ", waiting for " + stats.Fetching[0]
	} else if len(hosts) == 0 {
		return ""
	}
	h := slices.MaxFunc(hosts, func(a, b polite.HostStats) int { return a.NextTurn.Compare(b.NextTurn) })
	text := ", waiting for " + h.Host
	if left := h.NextTurn.Sub(now); h.Queued > 0 && left > 0 {
		text += fmt.Sprintf(" (%s, %.1fs)", h.Reason, left.Seconds())
	}
	if others := len(hosts) - 1 + len(stats.Fetching); others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	return text
}
