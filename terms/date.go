package terms

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	maxDateWords = 8 // "Friday, 25 June 2010, 15:00:00 GMT +0200" has seven
	maxDateBytes = 100
)

// zoneHours has the offsets of zone names. time.Parse would take those that it doesn't know for UTC.
var zoneHours = map[string]int{
	"Z": 0, "UT": 0, "UTC": 0, "GMT": 0,
	"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"AKST": -9, "AKDT": -8, "HST": -10,
}

var calendarNames = strings.Fields(`MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY
	JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER`)

// cutDate splits s after the date that it starts with. A date holds the same
// separators that end it, so it lasts for as long as its words look like a date's.
func cutDate(s string) (date, rest string) {
	date, rest = cutItem(s)
	for range maxDateWords - 1 {
		word, afterWord := cutItem(strings.TrimLeftFunc(rest, isDateSeparator))
		if date == "" || !isDateWord(word) {
			break
		}
		date, rest = s[:len(s)-len(afterWord)], afterWord
	}
	return date, rest
}

func isDateSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// isDateWord reports whether all the letters in a word spell days, months and zones.
func isDateWord(word string) bool {
	if word == "" || len(word) > maxDateBytes || strings.HasSuffix(word, ":") {
		return false
	}
	for letters := range strings.FieldsFuncSeq(strings.ToUpper(word), func(r rune) bool { return !unicode.IsLetter(r) }) {
		_, isZone := zoneHours[letters]
		isName := func(name string) bool { return name == letters || name[:3] == letters }
		if !isZone && letters != "T" && !slices.ContainsFunc(calendarNames, isName) {
			return false
		}
	}
	return strings.ContainsFunc(word, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// dateParts finds the day, the time, the zone's name and the offset in a date
// that is in upper case and has single spaces. Only the day is required. A name
// after the offset, as in "-0700 (PDT)", only repeats it.
var dateParts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* )?` +
		`(\d{4}-?\d\d-?\d\d|\d\d?[ -][A-Z]+[ -]\d\d(?:\d\d)?)` +
		`(?:[T ](\d[\d:.]*))? ?([A-Z]*) ?([+-][\d:]+)?(?: \(?[A-Z]+\)?)?$`)
})

// parseDate reads the forms of RFC 822, RFC 850 and ISO 8601. Without a zone that it knows, a date is in UTC.
func parseDate(s string) (time.Time, bool) {
	if len(s) > maxDateBytes {
		return time.Time{}, false
	}
	parts := dateParts().FindStringSubmatch(strings.Join(strings.FieldsFunc(strings.ToUpper(s), isDateSeparator), " "))
	if parts == nil {
		return time.Time{}, false
	}
	day, dayOK := parseAny(strings.ReplaceAll(parts[1], "-", " "), "2006 01 02", "20060102", "2 Jan 2006", "2 Jan 06", "2 January 2006")
	clock, clockOK := parseAny(parts[2], "", "15:04:05", "15:04", "150405", "1504", "15")
	zone, zoneOK := parseAny(parts[4], "", "-07:00", "-0700", "-07")
	_, offset := zone.Zone()
	if parts[4] == "" {
		offset = zoneHours[parts[3]] * 60 * 60
	}
	t := time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, time.FixedZone("", offset))
	return t, dayOK && clockOK && zoneOK
}

func parseAny(s string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
