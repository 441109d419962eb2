// Package printable makes text from a site safe for terminals and logs.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// String returns s with Go's escapes in place of control characters, other
// invisible ones, and bytes that are not UTF-8.
func String(s string) string {
	plain := 0
	for plain < len(s) && ' ' <= s[plain] && s[plain] <= '~' {
		plain++
	}
	if plain == len(s) { // This spares nearly every line of the proxy's log a copy.
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Short is like String, and cuts s after 500 bytes.
func Short(s string) string {
	const limit = 500
	if len(s) > limit {
		return String(s[:limit]) + "…"
	}
	return String(s)
}
