package origin

import (
	"net/http"
	"net/netip"
	"strings"
)

const maxRedirects = 10

// CheckRobotsRedirect is the redirect policy for fetching robots.txt. It stops
// at a hop that can't be followed, and so leaves a 3xx, which means no rules.
func CheckRobotsRedirect(next *http.Request, earlier []*http.Request) error {
	to, from := next.URL, earlier[len(earlier)-1].URL
	if len(earlier) > maxRedirects || isLoop(next) || !IsHTTP(to.Scheme) || to.Hostname() == "" ||
		isLocal(to.Host) && !isLocal(from.Host) {
		return http.ErrUseLastResponse
	}
	return nil
}

// isLoop reports whether next has been requested before, and no cookie has been set since.
func isLoop(next *http.Request) bool {
	for resp := next.Response; resp != nil && len(resp.Header["Set-Cookie"]) == 0; resp = resp.Request.Response {
		if resp.Request.URL.String() == next.URL.String() {
			return true
		}
	}
	return false
}

// isLocal reports whether hostport is, on its face, this machine or a private network.
func isLocal(hostport string) bool {
	name, _ := Split(hostport)
	if addr, err := netip.ParseAddr(name); err == nil {
		addr = addr.Unmap().WithZone("")
		return addr.IsLoopback() || addr.IsPrivate() || addr.IsUnspecified() ||
			addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast()
	}
	return IsLocalName(name)
}

// IsLocalName reports whether a name from [Split] that doesn't parse as an address may lead to this machine by its spelling alone.
func IsLocalName(name string) bool {
	// No real name ends in a number, but resolvers read 2130706433 and 0x7f.1 as addresses.
	last := name[strings.LastIndexByte(name, '.')+1:]
	return last == "localhost" || strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
}
