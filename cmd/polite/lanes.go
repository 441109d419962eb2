package main

import (
	"net/url"
	"sync"

	"github.com/polite/polite/internal/origin"
)

const (
	workersPerHost = 4   // the Transport's default MaxInFlight
	maxHosts       = 256 // at once, which bounds the open sockets
)

type job struct {
	given string
	url   *url.URL
}

// lanes runs jobs with a few workers for each host, so that hosts go side by
// side and a long list doesn't cost a goroutine for each URL.
type lanes struct {
	work    func(job)
	workers sync.WaitGroup

	mu       sync.Mutex // guards the fields below
	laneFree *sync.Cond
	byHost   map[string]*lane
	closed   bool
}

type lane struct {
	jobs    []job
	workers int
}

func newLanes(work func(job)) *lanes {
	l := &lanes{work: work, byHost: map[string]*lane{}}
	l.laneFree = sync.NewCond(&l.mu)
	return l
}

// add waits only if the job's host is new and maxHosts are under way.
func (l *lanes) add(j job) {
	host := origin.Host(j.url.Scheme, j.url.Host)
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.byHost[host] == nil && len(l.byHost) == maxHosts {
		l.laneFree.Wait()
	}
	if l.closed {
		return
	}
	if l.byHost[host] == nil {
		l.byHost[host] = &lane{}
	}
	lane := l.byHost[host]
	if lane.jobs = append(lane.jobs, j); lane.workers < workersPerHost {
		lane.workers++
		l.workers.Go(func() {
			for j, ok := l.next(host); ok; j, ok = l.next(host) {
				l.work(j)
			}
		})
	}
}

// next returns a host's next job. A worker that gets none is counted out.
func (l *lanes) next(host string) (j job, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := l.byHost[host]
	if len(lane.jobs) > 0 {
		j, lane.jobs = lane.jobs[0], lane.jobs[1:]
		return j, true
	}
	if lane.workers--; lane.workers == 0 {
		delete(l.byHost, host)
		l.laneFree.Signal()
	}
	return j, false
}

// closeAndWait finishes the jobs so far. Any that are added later are dropped.
func (l *lanes) closeAndWait() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.workers.Wait()
}
