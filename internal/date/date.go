// Package date reads dates as sitemaps and feeds write them.
package date

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Precision is the smallest unit that a date names.
type Precision uint8

// These are the precisions. Exact is that of any date with a time of day.
const (
	Exact Precision = iota
	Day
	Month
	Year
)

// End returns the last moment of the day, month or year that begins at start.
func (p Precision) End(start time.Time) time.Time {
	switch p {
	case Day:
		return start.AddDate(0, 0, 1).Add(-1)
	case Month:
		return start.AddDate(0, 1, 0).Add(-1)
	case Year:
		return start.AddDate(1, 0, 0).Add(-1)
	}
	return start
}

const maxLength = 80

// Both forms capture three parts of a day, four of a time, and four of a zone.
const timeAndZone = `(?:(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? *([a-z]{0,5})(?:([+-])(\d\d?):?(\d\d)?)?(?: *\(.*\))?$`

var (
	w3c    = regexp.MustCompile(`^(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?` + timeAndZone)
	rfc822 = regexp.MustCompile(`^(?:[a-z]+,? *)?(\d\d?)[ -]+([a-z]{3})[a-z]*[ -]+(\d{4}|\d\d)` + timeAndZone)

	months = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
	// zones holds hours from UTC. Any other name counts as UTC, as RFC 5322 4.3 advises.
	zones = map[string]int{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
)

// Parse reads any W3C or RFC 822 date, also with a space for the T, a zone
// without its colon, or no zone, which means UTC. It returns the first moment
// that s stands for, in UTC, or the zero Time if s is no date.
func Parse(s string) (time.Time, Precision) {
	if s == "" || len(s) > maxLength {
		return time.Time{}, Exact
	}
	t, precision := parse(s)
	// Years 0 and 1 are what databases write for no date, and JSON has no year past 9999.
	t = t.UTC()
	if year := t.Year(); year <= 1 || year > 9999 {
		return time.Time{}, Exact
	}
	return t, precision
}

func parse(s string) (time.Time, Precision) {
	// The time package reads the two most common forms much faster than a regular expression.
	layout, precision := time.RFC3339, Exact
	if len(s) == len(time.DateOnly) {
		layout, precision = time.DateOnly, Day
	}
	if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
		return t, precision
	}

	s = strings.ToLower(strings.Join(strings.Fields(s), " "))
	if m := w3c.FindStringSubmatch(s); m != nil {
		switch precision = Day; {
		case m[2] == "":
			precision = Year
		case m[3] == "":
			precision = Month
		}
		if precision != Day && strings.Join(m[4:], "") != "" {
			return time.Time{}, Exact // only a day can have a time or a zone
		}
		return compose(number(m[1]), number(cmp.Or(m[2], "1")), number(cmp.Or(m[3], "1")), precision, m[4:])
	}
	if m := rfc822.FindStringSubmatch(s); m != nil {
		year := number(m[3])
		if len(m[3]) == 2 {
			year = 1950 + (year+50)%100
		}
		return compose(year, slices.Index(months, m[2])+1, number(m[1]), Day, m[4:])
	}
	return time.Time{}, Exact
}

// compose joins a day with what timeAndZone captured.
func compose(year, month, day int, precision Precision, m []string) (time.Time, Precision) {
	hour, minute, second, nanos := number(m[0]), number(m[1]), number(m[2]), number((m[3] + "000000000")[:9])
	zoneName, sign, zoneHours, zoneMinutes := m[4], m[5], number(m[6]), number(m[7])
	if m[0] != "" {
		precision = Exact
	}
	if zoneName == "am" || zoneName == "pm" {
		if hour %= 12; zoneName == "pm" {
			hour += 12
		}
	}
	offset := zones[zoneName] * 60
	if sign != "" {
		offset = number(sign+"1") * (zoneHours*60 + zoneMinutes)
	}
	zone := time.UTC
	if offset != 0 {
		zone = time.FixedZone("", offset*60)
	}
	isDay := int(time.Date(year, time.Month(month), day, 0, 0, 0, 0, zone).Month()) == month
	if !isDay || hour*60+minute > 24*60 || minute > 59 || second > 60 || zoneHours > 23 || zoneMinutes > 59 {
		return time.Time{}, Exact
	}
	return time.Date(year, time.Month(month), day, hour, minute, second, nanos, zone), precision
}

// number returns 0 for a part that is absent.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
