package polite

import (
	"net/url"
	"strings"
	"unsafe"

	"github.com/polite/polite/match"
)

// allows reports whether a policy allows u as it will be sent, which is [url.URL.RequestURI].
func allows(policy *match.Policy, u *url.URL) bool {
	var target string
	if u.Opaque != "" || u.Path == "" || u.RawQuery == "" {
		target = u.RequestURI()
	} else {
		// Joining the path and query on the stack saves a warm request its only allocation.
		// It is safe, since nothing writes to the bytes afterwards.
		joined := append(append(append(make([]byte, 0, 256), wirePath(u)...), '?'), u.RawQuery...)
		target = unsafe.String(&joined[0], len(joined))
	}
	return policy.Allowed(target) && (strings.IndexByte(target, '#') < 0 || policy.Allowed(escapeHash(target)))
}

// escapeHash is for a hand-built URL that sends a #. Servers differ on whether that ends the target, so both readings must be allowed.
func escapeHash(target string) string { return strings.ReplaceAll(target, "#", "%23") }

// wirePath returns [url.URL.EscapedPath], or a path that package match spells the same. Most need no escaping, which is quicker to see.
func wirePath(u *url.URL) string {
	for _, b := range []byte(u.Path) {
		if b-'-' > 'z'-'-' || b == '?' {
			return u.EscapedPath()
		}
	}
	if u.RawPath != "" || u.Path[0] != '/' {
		return u.EscapedPath()
	}
	return u.Path
}
