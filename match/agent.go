package match

import (
	"iter"
	"strings"

	"github.com/polite/polite/parse"
)

// Agent returns the crawler's name inside a whole User-Agent header: "MyBot"
// for both "MyBot/1.0" and "Mozilla/5.0 (compatible; MyBot/1.0)".
func Agent(userAgent string) string {
	first := ""
	for word := range words(userAgent) {
		first = word
		break
	}
	if len(first) != len(mozilla) || !strings.EqualFold(first, mozilla) {
		return first
	}
	for word := range words(userAgent) {
		if soundsLikeCrawler(word) {
			return word
		}
	}
	if i := indexFold(userAgent, "compatible;"); i >= 0 {
		for word := range words(userAgent[i+len("compatible;"):]) {
			return word
		}
	}
	return mozilla
}

const (
	mozilla      = "Mozilla"
	noBreakSpace = "\u00A0"
)

// words yields the words of a header, each cut at its first slash.
func words(header string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(header); {
			start := i
			for i < len(header) && header[i] != '/' && header[i] != ')' && wordBreak(header[i:]) == 0 {
				i++
			}
			if i > start && !yield(header[start:i]) {
				return
			}
			for i < len(header) && header[i] != ')' && wordBreak(header[i:]) == 0 {
				i++
			}
			if i < len(header) {
				i += max(wordBreak(header[i:]), 1)
			}
		}
	}
}

// wordBreak returns the length of the separator that a non-empty s starts with, or 0.
func wordBreak(s string) int {
	switch s[0] {
	case ' ', '\t', '\v', '\f', ',', ';', '(':
		return 1
	}
	if strings.HasPrefix(s, noBreakSpace) {
		return len(noBreakSpace)
	}
	return 0
}

func soundsLikeCrawler(word string) bool {
	return (indexFold(word, "bot") >= 0 || indexFold(word, "crawl") >= 0 || indexFold(word, "spider") >= 0) &&
		!strings.ContainsAny(word, ".:@")
}

// indexFold finds a lower-case ASCII text in s, ignoring case.
func indexFold(s, text string) int {
	for i := 0; i+len(text) <= len(s); i++ {
		if s[i]|('a'-'A') == text[0] && sameName(s[i:i+len(text)], text) {
			return i
		}
	}
	return -1
}

func sameName(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

func isHeader(s string) bool {
	return len(s) > len(mozilla) && s[len(mozilla)] == '/' && sameName(s[:len(mozilla)], mozilla)
}

// An identity is the names under which a file knows a crawler: none if it falls back to *.
type identity struct {
	dialect parse.Dialect
	names   []string
}

func identify(f *parse.File, agents []string) identity {
	who := identity{dialect: f.Dialect}
	for _, name := range agents {
		if f.Dialect != parse.Google {
			name = withoutVersion(name)
		}
		candidate := identity{f.Dialect, []string{name}}
		for i := range f.Groups {
			if candidate.isAmong(f.Groups[i].Agents) {
				who.names = append(who.names, name)
				break
			}
		}
		if len(who.names) > 0 && f.Dialect != parse.Google {
			break
		}
	}
	return who
}

func withoutVersion(name string) string {
	if isHeader(name) {
		return Agent(name)
	}
	name, _, _ = strings.Cut(name, "/")
	return strings.TrimSpace(name)
}

// isAmong reports whether any of these User-agent values addresses the crawler.
func (who identity) isAmong(values []string) bool {
	for _, value := range values {
		if isWildcard(who.dialect, value) {
			if len(who.names) == 0 {
				return true
			}
			continue
		}
		for _, name := range who.names {
			if who.dialect == parse.Google && googleNames(value, name) || who.dialect != parse.Google && rfcNames(value, name) {
				return true
			}
		}
	}
	return false
}

func isWildcard(d parse.Dialect, value string) bool {
	rest, ok := strings.CutPrefix(value, "*")
	if !ok || rest == "" {
		return ok
	}
	return strings.IndexByte(" \t\v\f", rest[0]) >= 0 ||
		d != parse.Google && (rest[0] == 0xA0 || strings.HasPrefix(rest, noBreakSpace))
}

func rfcNames(value, name string) bool {
	if isHeader(value) {
		return sameName(Agent(value), name)
	}
	// Both names that a value answers to are prefixes of it, so most values end here.
	if name == "" || len(value) < len(name) || !sameName(value[:len(name)], name) {
		return false
	}
	if i := strings.IndexAny(value, "/*"); i >= 0 {
		value = value[:i]
	}
	word := 0
	for word < len(value) && wordBreak(value[word:]) == 0 {
		word++
	}
	return len(name) == word || len(name) == len(strings.TrimRight(value, " \t\v\f"+noBreakSpace))
}

func googleNames(value, name string) bool {
	end := 0
	for end < len(value) && (isLetter(value[end]) || value[end] == '-' || value[end] == '_') {
		end++
	}
	return sameName(value[:end], name)
}
