package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
)

const (
	retryAfter   = 3 * time.Second
	jitter       = 10 * time.Millisecond // by which a gap may look short at the server
	leastOfRate  = 0.97
	mostOfGrowth = 1.25 // of the heap and the goroutines, from the second sample to the last
)

// delayOf mirrors nginx.conf.
func delayOf(host string) time.Duration {
	byLastDigit := [10]float64{0.5, 0.5, 1, 1, 1, 2, 2, 3, 3, 5}
	name := strings.TrimSuffix(host, ".test")
	return time.Duration(byLastDigit[name[len(name)-1]-'0'] * float64(time.Second))
}

// A verdict is what nginx's log shows.
type verdict struct {
	hosts, pages, robotsFetches, busyAnswers int
	forbidden, shortGaps                     int
	worstShortfall                           time.Duration
	asked, taken                             time.Duration // all gaps added up
}

func judge(log io.Reader) (verdict, error) {
	type arrival struct {
		at     time.Duration
		status int
	}
	var v verdict
	last := map[string]arrival{}
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		var ended, took float64
		var host, target string
		var now arrival
		if _, err := fmt.Sscan(lines.Text(), &ended, &took, &host, &now.status, &target); err != nil {
			return v, fmt.Errorf("access log line %q: %w", lines.Text(), err)
		}
		if target == "/robots.txt" {
			v.robotsFetches++
			continue
		}
		if v.pages++; strings.HasPrefix(target, "/private/") || strings.Contains(target, "?session=") {
			v.forbidden++
		}
		now.at = time.Duration(math.Round((ended-took)*1000)) * time.Millisecond
		if before, ok := last[host]; ok {
			asked := delayOf(host)
			if before.status == 429 {
				v.busyAnswers++
				asked = max(asked, retryAfter)
			}
			v.addGap(asked, now.at-before.at)
		}
		last[host] = now
	}
	v.hosts = len(last)
	return v, lines.Err()
}

func (v *verdict) addGap(asked, taken time.Duration) {
	v.asked, v.taken, v.worstShortfall = v.asked+asked, v.taken+taken, max(v.worstShortfall, asked-taken)
	if asked-taken > jitter {
		v.shortGaps++
	}
}

func (v verdict) rateUsed() float64 { return float64(v.asked) / float64(max(v.taken, 1)) }

func (v verdict) String() string {
	return fmt.Sprintf("nginx logged %d pages on %d hosts, %d fetches of robots.txt and %d pauses after a 429.\n"+
		"Forbidden requests: %d. Gaps more than %v short: %d (the worst by %v). Permitted rate used: %.1f%%.",
		v.pages, v.hosts, v.robotsFetches, v.busyAnswers, v.forbidden, jitter, v.shortGaps, v.worstShortfall, 100*v.rateUsed())
}

func (v verdict) err() error {
	if v.forbidden > 0 || v.shortGaps > 0 || v.rateUsed() < leastOfRate {
		return errors.New("the log shows a forbidden request, a short gap, or too little of the rate used")
	}
	return nil
}
