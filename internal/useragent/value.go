package useragent

import "strings"

// Split returns the parts of a User-agent value that lists several crawlers,
// as "GPTBot, CCBot" does, and nil for any other value.
func Split(value string) []string {
	if strings.IndexByte(value, ',') < 0 || isHeader(value) {
		return nil
	}
	if remark := strings.IndexAny(value, "(["); remark >= 0 {
		value = value[:remark]
	}
	if !strings.Contains(value, ",") {
		return nil
	}
	var parts []string
	for part := range strings.SplitSeq(value, ",") {
		if part = trim(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// IsWildcard reports whether a value, or a part of a list, stands for every crawler.
func IsWildcard(value string) bool {
	if value == "" || value[0] != '*' {
		return false
	}
	rest := value[1:]
	return rest == "" || rest[0] == 0xA0 || strings.IndexByte(" \t\v\f", rest[0]) >= 0 || strings.HasPrefix(rest, noBreakSpace)
}

// FromValue returns the whole name in a value, or in a part of a list. It is * for the wildcard, and empty for nobody.
func FromValue(value string) string {
	switch {
	case IsWildcard(value):
		return "*"
	case isHeader(value):
		return FromHeader(value)
	}
	if version := strings.IndexAny(value, "/*"); version >= 0 {
		value = value[:version]
	}
	return trim(value)
}

// Names reports whether a value, or a part of a list, names the crawler by its whole name or its first word.
func Names(value, name string) bool {
	if isHeader(value) {
		return Same(FromHeader(value), name)
	}
	// Both names that a value answers to are prefixes of it, so most values end here.
	if name == "" || len(value) < len(name) || !Same(value[:len(name)], name) || IsWildcard(value) {
		return false
	}
	whole := FromValue(value)
	return len(name) == len(whole) || len(name) == len(firstWord(whole))
}

func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r == ' ' || r == '\t' || r == '\v' || r == '\f' || r == '\u00A0' })
}
