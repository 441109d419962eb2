// Package header reads what the headers of a response say about time.
// A header that can't be read is ignored.
package header

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxWait is the longest wait that a header can ask for.
const MaxWait = 24 * time.Hour

// RetryAfter returns the wait that a response asks for, or 0.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(header.Get("Retry-After"))
	wait, ok := seconds(value)
	if !ok {
		wait = until(value, header, now)
	}
	return min(max(wait, 0), MaxWait)
}

func seconds(s string) (time.Duration, bool) {
	if s == "" || strings.Trim(s, "0123456789") != "" {
		return 0, false
	}
	n, _ := strconv.ParseInt(s, 10, 32) // saturates
	return time.Duration(n) * time.Second, true
}

// until returns the time left until an HTTP date, or 0 for junk. It goes by
// the server's clock if that is clearly off, and else by ours, which is finer.
func until(date string, header http.Header, now time.Time) time.Duration {
	at, err := http.ParseTime(date)
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil && theirs.Sub(now).Abs() > 2*time.Second {
		now = theirs
	}
	return at.Sub(now)
}
