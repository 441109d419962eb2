package header

import (
	"math"
	"net/http"
	"strings"
	"time"
)

// MinLifetime keeps a site that forbids caching from being asked for robots.txt before every page.
const MinLifetime = 10 * time.Minute

// Lifetime returns how long the headers let a copy be used, or 0 if they don't say.
func Lifetime(header http.Header, now time.Time) time.Duration {
	life, said := time.Duration(math.MaxInt64), false
	for directive := range strings.SplitSeq(strings.Join(header.Values("Cache-Control"), ","), ",") {
		name, value, _ := strings.Cut(strings.ToLower(strings.TrimSpace(directive)), "=")
		if name == "max-age" || (name == "no-cache" || name == "no-store") && value == "" {
			maxAge, _ := seconds(strings.Trim(value, `"`))
			age, _ := seconds(header.Get("Age"))
			life, said = min(life, maxAge-age), true
		}
	}
	if expires := header.Get("Expires"); !said && expires != "" {
		life, said = until(expires, header, now), true // junk means expired (RFC 9111 5.3)
	}
	if !said {
		return 0
	}
	return max(life, MinLifetime)
}
