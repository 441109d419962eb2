package main

import (
	"fmt"
	"sync"
)

// A tally counts the URLs of a run, and what became of them.
type tally struct {
	mu           sync.Mutex // guards the fields below
	total, done  int
	byResult     map[result]int
	firstFailure string
}

// expect counts a URL that has been read.
func (t *tally) expect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total++
}

func (t *tally) add(line download) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byResult == nil {
		t.byResult = map[result]int{}
	}
	t.byResult[line.Result]++
	t.done++
	if line.Result == resultFailed && t.firstFailure == "" {
		t.firstFailure = line.URL + ": " + line.Error
	}
}

func (t *tally) progress() (done, total int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.done, t.total
}

func (t *tally) summary() (text, firstFailure string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	text = fmt.Sprintf("%d fetched, %d disallowed, %d failed", t.byResult[resultFetched], t.byResult[resultDisallowed], t.byResult[resultFailed])
	if skipped := t.byResult[resultSkipped]; skipped > 0 {
		text += fmt.Sprintf(", %d skipped", skipped)
	}
	if left := t.total - t.done; left > 0 {
		text += fmt.Sprintf(", %d not done", left)
	}
	return text, t.firstFailure
}
