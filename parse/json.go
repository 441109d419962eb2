package parse

import (
	"encoding/json"
	"fmt"
	"time"
)

// seconds is a duration that JSON shows as robots.txt does, not in nanoseconds.
type seconds time.Duration

func (s seconds) MarshalJSON() ([]byte, error) { return []byte(formatSeconds(time.Duration(s))), nil }

func (s *seconds) UnmarshalJSON(data []byte) error {
	d, ok := parseDelay(string(data))
	if !ok {
		return fmt.Errorf("%s is not a plain number of seconds", quote(string(data)))
	}
	*s = seconds(d)
	return nil
}

type paceJSON struct {
	Agents       []string `json:"agents"`
	Line         int      `json:"line"`
	CrawlDelay   *seconds `json:"crawl_delay,omitempty"`
	RequestRates []Rate   `json:"request_rates,omitempty"`
	VisitTimes   []Window `json:"visit_times,omitempty"`
}

// MarshalJSON gives the delay in seconds.
func (p Pace) MarshalJSON() ([]byte, error) {
	return json.Marshal(paceJSON{p.Agents, p.Line, (*seconds)(p.CrawlDelay), p.RequestRates, p.VisitTimes})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (p *Pace) UnmarshalJSON(data []byte) error {
	var j paceJSON
	err := json.Unmarshal(data, &j)
	*p = Pace{j.Agents, j.Line, (*time.Duration)(j.CrawlDelay), j.RequestRates, j.VisitTimes}
	return err
}

type rateJSON struct {
	Count  int     `json:"count"`
	Period seconds `json:"period"`
	Window *Window `json:"window,omitempty"`
}

// MarshalJSON gives the period in seconds.
func (r Rate) MarshalJSON() ([]byte, error) {
	return json.Marshal(rateJSON{r.Count, seconds(r.Period), r.Window})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (r *Rate) UnmarshalJSON(data []byte) error {
	var j rateJSON
	err := json.Unmarshal(data, &j)
	*r = Rate{j.Count, time.Duration(j.Period), j.Window}
	return err
}

// MarshalText returns the same text as String.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText accepts the forms of a Visit-time value.
func (w *Window) UnmarshalText(text []byte) error {
	window, ok := parseWindow(string(text))
	if !ok {
		return fmt.Errorf("%s is not a window such as 0400-0845", quote(string(text)))
	}
	*w = window
	return nil
}
