package parse

import "strings"

// String renders f as a robots.txt that, read in f's dialect, gives the same
// verdicts and pace. Comments and unusable lines are gone.
func (f *File) String() string {
	r := renderer{dialect: f.Dialect}
	r.others(f.Other)
	for i, g := range f.Groups {
		r.paragraph()
		r.group(g, i == len(f.Groups)-1)
	}
	if len(f.Sitemaps) > 0 || f.Host != "" || len(f.CleanParams) > 0 {
		r.paragraph()
	}
	r.lines(keySitemap, f.Sitemaps...)
	if f.Host != "" {
		r.lines(keyHost, f.Host)
	}
	for _, c := range f.CleanParams {
		r.lines(keyCleanParam, strings.TrimSuffix(strings.Join(c.Params, "&")+" "+c.Path, " "))
	}
	return r.String()
}

type renderer struct {
	strings.Builder
	dialect Dialect
}

func (r *renderer) group(g Group, last bool) {
	if len(g.Agents) == 0 {
		return // its rules would join the group above
	}
	// Agents without a pace come last, where no pacing line can bind them.
	paced := map[string]bool{}
	for _, pace := range g.Paces {
		if r.pace(pace) {
			for _, agent := range pace.Agents {
				paced[agent] = true
			}
		}
	}
	for _, agent := range g.Agents {
		if !paced[agent] {
			r.lines(keyUserAgent, agent)
		}
	}
	for _, rule := range g.Rules {
		r.lines(rule.key(), rule.Pattern)
	}
	if len(g.Rules) == 0 && !last {
		r.lines(keyDisallow, "") // only a rule ends a group
	}
	r.others(g.Other)
}

// pace writes p with its agents, and reports whether there was anything to write.
func (r *renderer) pace(p Pace) bool {
	if len(p.Agents) == 0 || p.CrawlDelay == nil && len(p.RequestRates)+len(p.VisitTimes) == 0 {
		return false
	}
	r.lines(keyUserAgent, p.Agents...)
	if p.CrawlDelay != nil {
		r.lines(keyCrawlDelay, formatSeconds(*p.CrawlDelay))
	}
	for _, rate := range p.RequestRates {
		r.lines(keyRequestRate, rate.String())
	}
	for _, window := range p.VisitTimes {
		r.lines(keyVisitTime, window.String())
	}
	return true
}

func (r *renderer) others(directives []Directive) {
	for _, d := range directives {
		r.line(d.Key, d.Value)
	}
}

func (r *renderer) paragraph() {
	if r.Len() > 0 {
		r.WriteByte('\n')
	}
}

func (r *renderer) lines(k key, values ...string) {
	for _, value := range values {
		r.line(k.String(), value)
	}
}

// lineBreakers keeps a value on its line, even in a File that was built by hand.
var lineBreakers = strings.NewReplacer("\n", "%0A", "\r", "%0D", "#", "%23")

func (r *renderer) line(name, value string) {
	if _, found := cutBreaks(value); found && r.dialect != Google {
		value = strings.TrimSuffix(trim(value), ">") + "%3E" // or it would be dropped
	}
	separator := ": "
	if value == "" || len(name)+len(separator)+len(value) > googleMaxLine {
		separator = ":"
	}
	r.WriteString(lineBreakers.Replace(name+separator+value) + "\n")
}
