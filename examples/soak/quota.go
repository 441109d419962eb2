package main

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	quotaPages  = 20
	quotaWindow = 5 * time.Second
)

// A quotaServer answers for the rationed hosts from behind nginx, which can't count by itself.
// A host's window opens with its first request after the last one has closed.
type quotaServer struct {
	mu      sync.Mutex
	windows map[string]window
}

type window struct {
	closes time.Time
	used   int
}

func (s *quotaServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	remaining, reset := s.spend(r.Host)
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(remaining, 0)))
	// It is rounded up, so that nobody is invited back too early.
	w.Header().Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", (reset+time.Millisecond/2).Seconds()))
	if remaining < 0 {
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func (s *quotaServer) spend(host string) (remaining int, reset time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, w := time.Now(), s.windows[host]
	if !now.Before(w.closes) {
		w = window{closes: now.Add(quotaWindow)}
	}
	w.used++
	s.windows[host] = w
	return quotaPages - w.used, w.closes.Sub(now)
}
