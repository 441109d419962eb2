package header

import (
	"net/http"
	"strings"
	"time"
)

// MinLifetime keeps a site that forbids caching from being asked for robots.txt before every page.
const MinLifetime = 10 * time.Minute

// Lifetime returns how much longer the headers let a copy be used, or 0 if they
// don't say. It was asked for at the given time, and has just arrived.
func Lifetime(h http.Header, asked time.Time) time.Duration {
	now := time.Now()
	date, hasDate := moment(first(h, "Date"))
	if !hasDate {
		date = now
	}
	life, said := maxAge(h)
	if expires := first(h, "Expires"); !said && expires != "" {
		if at, ok := moment(expires); ok { // Junk means expired (RFC 9111 5.3).
			life = max(at.Sub(date), 0)
		}
	} else if !said {
		return 0
	}
	// RFC 9111 4.2.3: a cache may show its age by an old Date, by Age, or by both.
	return max(life-max(now.Sub(date), age(h)+now.Sub(asked)), MinLifetime)
}

// maxAge returns the shortest lifetime that Cache-Control gives.
func maxAge(h http.Header) (life time.Duration, said bool) {
	for directive := range strings.SplitSeq(strings.Join(h["Cache-Control"], ","), ",") {
		name, value, _ := strings.Cut(strings.ToLower(strings.TrimSpace(directive)), "=")
		if name == "max-age" || (name == "no-cache" || name == "no-store") && value == "" {
			if n, _ := number(strings.Trim(value, `"`)); !said || seconds(n) < life {
				life, said = seconds(n), true
			}
		}
	}
	return life, said
}
