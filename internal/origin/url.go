package origin

import (
	"errors"
	"net/url"
	"strings"
)

// IsHTTP reports whether a lower-case scheme is one that robots.txt governs.
func IsHTTP(scheme string) bool { return scheme == "https" || scheme == "http" }

// Resolve returns refs made absolute against base, without repeats. Those
// that are absolute already, or don't parse, stay as written.
func Resolve(base *url.URL, refs []string) []string {
	var resolved []string
	seen := make(map[string]bool, len(refs))
	for _, ref := range refs {
		if u, err := url.Parse(ref); err == nil && !u.IsAbs() {
			ref = base.ResolveReference(u).String()
		}
		if !seen[ref] {
			seen[ref], resolved = true, append(resolved, ref)
		}
	}
	return resolved
}

// Parse is [url.Parse] with an error that never shows a password.
func Parse(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil && strings.Contains(rawURL, "@") {
		return nil, errors.New("the URL doesn't parse; if its password has special characters, escape them as %XX")
	}
	return u, err
}
