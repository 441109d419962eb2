package parse

import "slices"

const (
	maxSignals  = 1000
	maxLicenses = 1000
)

// A Run is a run of User-agent lines, with the signals that bind those agents.
// A signal is a Content-Signal or Content-Usage line.
type Run struct {
	Agents  []string    `json:"agents,omitempty"` // none for signals above the first group, which bind everybody
	Signals []Directive `json:"signals"`
}

// IsSignal reports whether d is a Content-Signal or Content-Usage line, however its key is spelled.
func (d Directive) IsSignal() bool { return rfcKey(d.Key).isSignal() }

// IsLicense reports whether d is a License line, however its key is spelled.
func (d Directive) IsLicense() bool { return rfcKey(d.Key) == keyLicense }

// Signals returns the signals in f.Other and in each group's Other, with whom they bind.
func (f *File) Signals() []Run {
	var runs []Run
	if above := signalsIn(f.Other); above != nil {
		runs = append(runs, Run{Signals: above})
	}
	for i := range f.Groups {
		if g := &f.Groups[i]; len(g.Other) > 0 && len(g.Agents) > 0 {
			runs = append(runs, g.signals()...)
		}
	}
	return runs
}

// signals sorts the signals in g.Other by whom they bind. Those in none of g.Runs bind the whole group.
func (g *Group) signals() []Run {
	signals := signalsIn(g.Other)
	if signals == nil {
		return nil
	}
	runs, runOf := []Run{{Agents: g.Agents}}, map[Directive]int{}
	for _, run := range g.Runs {
		for _, d := range run.Signals {
			runOf[d] = len(runs)
		}
		runs = append(runs, Run{Agents: run.Agents})
	}
	for _, d := range signals {
		run := &runs[runOf[d]]
		run.Signals = append(run.Signals, d)
	}
	return slices.DeleteFunc(runs, func(run Run) bool { return run.Signals == nil })
}

func signalsIn(directives []Directive) (signals []Directive) {
	for _, d := range directives {
		if d.IsSignal() {
			signals = append(signals, d)
		}
	}
	return signals
}

func (p *parser) addSignal(f field) {
	if p.signals == maxSignals {
		p.reportOnce(codeTooManySignals, "only the first 1,000 Content-Signal and Content-Usage lines count; join paths with *")
		return
	}
	p.signals++
	d := p.keep(f)
	g := p.group()
	if g == nil {
		return
	}
	// A signal ends its run of User-agent lines, but only for other signals.
	if len(p.agents) > p.endOfSignalRun {
		g.Runs = append(g.Runs, Run{Agents: slices.Clip(p.agents[max(p.firstOfRun, p.endOfSignalRun):])})
		p.endOfSignalRun = len(p.agents)
	}
	run := &g.Runs[len(g.Runs)-1]
	run.Signals = append(run.Signals, d)
}

func (p *parser) addLicense(f field) {
	if p.licenses == maxLicenses {
		p.reportOnce(codeTooManyLicenses, "only the first 1,000 License lines count; remove some")
		return
	}
	p.licenses++
	p.keep(f)
}
