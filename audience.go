package polite

import (
	"sync"

	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/internal/robots"
)

// An audience is the requests that wait for one refresh, and what they may know of its progress.
type audience struct {
	done    chan struct{} // closed at the end
	emptied chan struct{} // gets a signal when the last request leaves

	mu        sync.Mutex // guards the fields below
	size      int
	progress  progress
	impatient chan struct{} // closed at the end, or when pages keep the refresh from a place
}

type progress struct {
	isDone  bool
	wait    pace.Answer     // for a place; zero if it isn't waiting for one
	failure *robots.Failure // of the last try, while the file is being tried again
}

func newAudience() audience {
	return audience{done: make(chan struct{}), emptied: make(chan struct{}, 1), impatient: make(chan struct{})}
}

func (a *audience) join() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.size++
}

func (a *audience) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.size--; a.size == 0 && len(a.emptied) == 0 {
		a.emptied <- struct{}{}
	}
}

func (a *audience) isEmpty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.size == 0
}

// look returns the progress, and a channel that is closed when there is news for a request of that patience.
func (a *audience) look(p pace.Patience) (progress, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p.NoWait {
		return a.progress, a.impatient
	}
	return a.progress, a.done
}

// noteWait says what the refresh is waiting for, and returns the channel that tells it when the audience has left.
func (a *audience) noteWait(why pace.Answer) (emptied <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.progress.wait = why; why.BehindPages {
		close(a.impatient)
		a.impatient = make(chan struct{})
	}
	return a.emptied
}

func (a *audience) noteFailure(f *robots.Failure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress.failure = f
}

func (a *audience) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress.isDone = true
	close(a.done)
	close(a.impatient)
}
