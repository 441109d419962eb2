// Package key knows the keys of robots.txt, however the default dialect lets them be spelled.
package key

// A Kind is what a key stands for.
type Kind uint8

// These are the kinds.
const (
	Unknown Kind = iota
	UserAgent
	Allow
	Disallow
	Sitemap
	CrawlDelay // Google ignores this one and all that follow
	RequestRate
	VisitTime
	Host
	CleanParam
	ContentSignal
	ContentUsage
	License
)

var names = [...]string{
	UserAgent:     "User-agent",
	Allow:         "Allow",
	Disallow:      "Disallow",
	Sitemap:       "Sitemap",
	CrawlDelay:    "Crawl-delay",
	RequestRate:   "Request-rate",
	VisitTime:     "Visit-time",
	Host:          "Host",
	CleanParam:    "Clean-param",
	ContentSignal: "Content-Signal",
	ContentUsage:  "Content-Usage",
	License:       "License",
}

// String returns the usual spelling.
func (k Kind) String() string { return names[k] }

// IsSignal reports whether k is Content-Signal or Content-Usage.
func (k Kind) IsSignal() bool { return k == ContentSignal || k == ContentUsage }

// Of returns the kind of a key as it was written.
func Of(name string) Kind {
	var buf [len("contentsignals")]byte // the longest key
	letters := buf[:0]
	for _, r := range name {
		switch {
		case r == '-' || r == '_' || r == ' ' || r == '\t' || r == '\v' || r == '\f' || r == '\u00A0':
		case (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') || len(letters) == len(buf):
			return Unknown
		default:
			letters = append(letters, byte(r)|('a'-'A'))
		}
	}
	switch string(letters) {
	case "useragent", "useragents", "useragented":
		return UserAgent
	case "allow", "allows", "allowed":
		return Allow
	case "disallow", "disallows", "disallowed", "dissallow", "dissalow", "disalow", "diasllow", "disallaw":
		return Disallow
	case "sitemap", "sitemaps", "sitemaped":
		return Sitemap
	case "crawldelay":
		return CrawlDelay
	case "requestrate":
		return RequestRate
	case "visittime":
		return VisitTime
	case "host":
		return Host
	case "cleanparam":
		return CleanParam
	case "contentsignal", "contentsignals":
		return ContentSignal
	case "contentusage":
		return ContentUsage
	case "license":
		return License
	}
	return Unknown
}
