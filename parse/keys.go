package parse

import (
	"slices"
	"strings"
)

// A key is the kind of a line.
type key uint8

const (
	keyUnknown key = iota
	keyUserAgent
	keyAllow
	keyDisallow
	keySitemap
	keyCrawlDelay // Google ignores this one and all that follow
	keyRequestRate
	keyVisitTime
	keyHost
	keyCleanParam
	keyContentSignal
	keyContentUsage
	keyLicense
)

var keyNames = [...]string{
	keyUserAgent:     "User-agent",
	keyAllow:         "Allow",
	keyDisallow:      "Disallow",
	keySitemap:       "Sitemap",
	keyCrawlDelay:    "Crawl-delay",
	keyRequestRate:   "Request-rate",
	keyVisitTime:     "Visit-time",
	keyHost:          "Host",
	keyCleanParam:    "Clean-param",
	keyContentSignal: "Content-Signal",
	keyContentUsage:  "Content-Usage",
	keyLicense:       "License",
}

func (k key) String() string { return keyNames[k] }

func (k key) isSignal() bool { return k == keyContentSignal || k == keyContentUsage }

// A field is a line taken apart.
type field struct {
	key         key
	name, value string // as written; no name if the line has no separator
	lostColon   bool
}

// splitRFC takes a trimmed line apart in the default dialect.
func splitRFC(line string) field {
	if name, word := cutLastWord(line); name != "" && word[0] != ':' {
		// "License agreement" is prose, and "License /terms.xml" is not.
		if k := rfcKey(name); k != keyUnknown && (k != keyLicense || strings.Contains(word, "/")) {
			return field{k, name, word, true}
		}
	}
	name, value, found := strings.Cut(line, ":")
	if !found {
		return field{}
	}
	return field{key: rfcKey(name), name: trim(name), value: trim(value)}
}

func rfcKey(name string) key {
	var buf [len("contentsignals")]byte // the longest key
	letters := buf[:0]
	for _, r := range name {
		switch {
		case r == '-' || r == '_' || r == '\u00A0' || r <= ' ' && isSpace(byte(r)):
		case r > 'z' || !isLetter(byte(r)) || len(letters) == len(buf):
			return keyUnknown
		default:
			letters = append(letters, byte(r)|('a'-'A'))
		}
	}
	switch string(letters) {
	case "useragent", "useragents", "useragented":
		return keyUserAgent
	case "allow", "allows", "allowed":
		return keyAllow
	case "disallow", "disallows", "disallowed", "dissallow", "dissalow", "disalow", "diasllow", "disallaw":
		return keyDisallow
	case "sitemap", "sitemaps", "sitemaped":
		return keySitemap
	case "crawldelay":
		return keyCrawlDelay
	case "requestrate":
		return keyRequestRate
	case "visittime":
		return keyVisitTime
	case "host":
		return keyHost
	case "cleanparam":
		return keyCleanParam
	case "contentsignal", "contentsignals":
		return keyContentSignal
	case "contentusage":
		return keyContentUsage
	case "license":
		return keyLicense
	}
	return keyUnknown
}

// splitGoogle takes a trimmed line apart as Google does. Lines that mean
// nothing to Google but something to us are read in the default dialect.
func splitGoogle(line string) field {
	name, value, found := strings.Cut(line, ":")
	if i := strings.IndexAny(line, " \t"); !found {
		name, value = "", strings.TrimLeft(line[max(i, 0):], " \t")
		if i > 0 && !strings.ContainsAny(value, " \t") {
			name = line[:i]
		}
	}
	f := field{googleKey(name), strings.Trim(name, asciiSpace), strings.Trim(value, asciiSpace), !found}
	if f.key != keyUnknown {
		return f
	}
	if f = splitRFC(trim(line)); f.key < keyCrawlDelay {
		f.key = keyUnknown
	}
	return f
}

var googlePrefixes = [...][]string{
	keyUserAgent: {"user-agent", "useragent", "user agent"},
	keyAllow:     {"allow"},
	keyDisallow:  {"disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"},
	keySitemap:   {"sitemap", "site-map"},
}

func googleKey(name string) key {
	for k, prefixes := range googlePrefixes {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return hasPrefixFold(name, prefix) }) {
			return key(k)
		}
	}
	return keyUnknown
}

// extensions are directives that we don't act on but others do, so they earn no diagnostic.
var extensions = []string{
	"Cache-delay", "Comment", "Indexpage", "Noarchive", "Nofollow", "Noindex", "Nosnippet", "Robot-version", "Schemamap",
}

func isExtension(name string) bool {
	return hasPrefixFold(name, "ACAP-") ||
		slices.ContainsFunc(extensions, func(known string) bool { return strings.EqualFold(name, known) })
}

// isDirective tells a field of an unknown kind from prose, markup or a bare URL.
func (f field) isDirective() bool {
	if f.name == "" || !isLetter(f.name[0]) || f.lostColon || strings.HasPrefix(f.value, "//") {
		return false
	}
	for _, b := range []byte(f.name) {
		if !isLetter(b) && !isDigit(b) && b != '-' && b != '_' {
			return false
		}
	}
	return true
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
