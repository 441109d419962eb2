package parse_test

import (
	"strings"
	"testing"
)

func TestPacingValues(t *testing.T) {
	const longest = "9223372036.854775807"
	for key, values := range map[string]map[string]string{
		"Crawl-delay": {
			"10": "10", "0": "0", "0.5": "0.5", ".5": "0.5", "5.": "5", "1,5": "1.5", "007": "7", "10s": "10", "10 Sec": "10", "2 seconds": "2",
			strings.Repeat("9", 30): longest, "0." + strings.Repeat("1", 400): "0.111111111",
			"": "", ".": "", "-1": "", "NaN": "", "Inf": "", "1e9": "", "[5]": "", "1.2.3": "", "5m": "", "5 6": "", "٥": "",
		},
		"Request-rate": {
			"1/5": "1/5s", "1/10s": "1/10s", "10/1m": "10/60s", "10/m": "10/60s", "3/2H": "3/7200s", "500/1d": "500/86400s", "1 / 0.5 min": "1/30s",
			"5/1m 0200-2259": "5/60s 0200-2259", "1/5 2300 - 0100": "1/5s 2300-0100", "1/999999999d": "1/" + longest + "s",
			"5": "", "0/5": "", "1/0": "", "1/": "", "/5": "", "1/5y": "", "1/5 always": "", "-1/5": "",
		},
		"Visit-time": {
			"0400-0845": "0400-0845", "04:00-08:45": "0400-0845", "4:00-8:45": "0400-0845", "0400 - 0845": "0400-0845", "0400 0845": "0400-0845",
			"2200-2400": "2200-2359", "2300-0100": "2300-0100",
			"0400": "", "2400-0100": "", "0460-0500": "", "0400-2401": "", "4-8": "", "0400-0500-0600": "",
		},
	} {
		for value, want := range values {
			f := read("User-agent: *\n" + key + ": " + value)
			_, got, _ := strings.Cut(strings.TrimSpace(f.String()), key+": ")
			if got != want || (want == "") != (len(f.Diagnostics) == 1) {
				t.Errorf("%s: %.40s is %q with %v, want %q", key, value, got, f.Diagnostics, want)
			}
		}
	}
}
