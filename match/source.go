package match

import (
	neturl "net/url"

	"github.com/polite/polite/internal/origin"
	"github.com/polite/polite/parse"
)

// Covers reports whether the robots.txt at robotsURL has any say over url: they
// have the same scheme, host and port. Case, default ports, a trailing dot and
// Unicode or punycode make no difference. A path and query alone is covered,
// and a string that is neither that nor a URL is not.
func Covers(robotsURL, url string) bool {
	site, _, ok := cutOrigin(url)
	if site == "" {
		return ok
	}
	page, err := neturl.Parse(site)
	robots, robotsErr := neturl.Parse(robotsURL)
	if err != nil || robotsErr != nil || page.Scheme != robots.Scheme {
		return false
	}
	host := origin.Host(page.Scheme, page.Host)
	return host != "" && host == origin.Host(robots.Scheme, robots.Host)
}

var (
	allowAll  = &Policy{}
	forbidAll = Compile(&parse.File{Groups: []parse.Group{{Agents: []string{"*"}, Rules: []parse.Rule{{Pattern: "/"}}}}})
)

// ForStatus returns the policy that the final HTTP status of a robots.txt
// implies (RFC 9309 2.3.1), for those who fetch it themselves:
//
//   - 2xx implies none: p is nil, and the body decides.
//   - 3xx and 4xx, except 429, allow everything.
//   - Any other, such as 5xx, or 0 for no answer, forbids everything. That is
//     temporary: fetch the file again later.
//
// A 304 to a conditional request is the caller's to handle first.
func ForStatus(status int) (p *Policy, temporary bool) {
	switch {
	case status >= 200 && status < 300:
		return nil, false
	case status >= 300 && status < 500 && status != 429:
		return allowAll, false
	}
	return forbidAll, true
}
