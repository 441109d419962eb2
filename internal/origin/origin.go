// Package origin brings the host and port of a URL to one spelling.
package origin

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

var defaultPorts = map[string]string{"http": "80", "https": "443", "ftp": "21"}

// DefaultPort returns the port that a lower-case scheme implies, if it is known.
func DefaultPort(scheme string) string { return defaultPorts[scheme] }

// Host returns hostport in lower case and punycode, without a trailing dot or
// the scheme's default port. It returns "" if there is no host name.
func Host(scheme, hostport string) string {
	if isCanonical(hostport) {
		return hostport
	}
	name, port := Split(hostport)
	if name == "" {
		return ""
	}
	if strings.Contains(name, ":") {
		name = "[" + name + "]"
	}
	if port == "" || port == DefaultPort(scheme) {
		return name
	}
	return name + ":" + port
}

var plainBytes = func() (plain [256]bool) {
	for _, b := range []byte("abcdefghijklmnopqrstuvwxyz0123456789-._") {
		plain[b] = true
	}
	return plain
}()

// isCanonical spares nearly every request the allocations of respelling.
func isCanonical(s string) bool {
	for i := range len(s) {
		if !plainBytes[s[i]] {
			return s[i] == ':' && i > 0 && s[i-1] != '.' && isUnusualPort(s[i+1:])
		}
	}
	return !strings.HasSuffix(s, ".")
}

func isUnusualPort(port string) bool {
	return len(port) > 3 && port[0] != '0' && !strings.ContainsFunc(port, func(r rune) bool { return r < '0' || r > '9' })
}

// Split returns the name and the port, each in one spelling. An IPv6 address has no brackets.
func Split(hostport string) (name, port string) {
	u := url.URL{Host: hostport}
	name, port = u.Hostname(), u.Port()
	for len(port) > 1 && port[0] == '0' {
		port = port[1:]
	}
	if strings.Contains(name, ":") {
		if addr, err := netip.ParseAddr(name); err == nil {
			return addr.String(), port
		}
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if ascii, err := idna.Lookup.ToASCII(name); err == nil { // the profile that net/http dials with
			name = ascii
		}
	}
	return strings.TrimSuffix(strings.ToLower(name), "."), port
}

// IsLocal reports whether hostport is, on its face, this machine or a private network.
func IsLocal(hostport string) bool {
	name, _ := Split(hostport)
	if addr, err := netip.ParseAddr(name); err == nil {
		addr = addr.Unmap().WithZone("")
		return addr.IsLoopback() || addr.IsPrivate() || addr.IsUnspecified() ||
			addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast()
	}
	// No real name ends in a number, but resolvers read 2130706433 and 0x7f.1 as addresses.
	last := name[strings.LastIndexByte(name, '.')+1:]
	return last == "localhost" || strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
}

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
