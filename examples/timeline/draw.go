package main

import (
	"fmt"
	"io"
	"time"
)

// A lane is one crawl in the picture.
type lane struct {
	name     string
	arrivals []arrival
}

// Each verdict has a shape of its own, so that the picture doesn't depend on colour.
var marks = [...]struct{ name, path, colour string }{
	welcome:     {"welcome", "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0", "#1b7f5c"},
	turnedAway:  {"answered 429", "m-6-6h12v12h-12z", "#333"},
	tooSoon:     {"too soon", "m0-7 7 13h-14z", "#d98a00"},
	duringPause: {"during the pause", "m0 7 7-13h-14z", "#b5338a"},
	forbidden:   {"forbidden", "m0-8 7 8-7 8-7-8z", "#c62828"},
}

func draw(w io.Writer, lanes []lane) {
	const left, perSecond, seconds, top, laneHeight = 130, 80, 8, 64, 56
	x := func(at time.Duration) float64 { return left + perSecond*at.Seconds() }
	mark := func(v verdict, x float64, y int) {
		fmt.Fprintf(w, `<path d="M%.1f %d%s" fill="%s"/>`+"\n", x, y, marks[v].path, marks[v].colour)
	}
	bottom := top + laneHeight*len(lanes)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="800" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+"\n", bottom+64)
	fmt.Fprintln(w, `<rect width="100%" height="100%" fill="#fff"/>`)
	fmt.Fprintln(w, `<text x="16" y="26" font-size="15" font-weight="bold">Requests as the server saw them</text>`)
	fmt.Fprintf(w, `<text x="16" y="46">It asks for %v between pages, and answers the %dth with 429 and a pause of %v.</text>`+"\n", delay, busyAt, pause)
	for s := range time.Duration(seconds + 1) {
		fmt.Fprintf(w, `<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%d s</text>`+"\n", x(s*time.Second), top, bottom, bottom+18, s)
	}
	for i, l := range lanes {
		y := top + laneHeight*i + laneHeight/2
		fmt.Fprintf(w, `<text x="16" y="%d">%s</text>`+"\n", y+4, l.name)
		for _, a := range l.arrivals {
			if a.verdict == turnedAway {
				fmt.Fprintf(w, `<rect x="%.1f" y="%d" width="%.0f" height="44" opacity="0.08"/>`+"\n", x(a.at), y-22, perSecond*pause.Seconds())
				mark(a.verdict, x(a.at), y-14) // The next request may follow at once, and would hide it.
			} else {
				mark(a.verdict, x(a.at), y)
			}
		}
	}
	for v, m := range marks {
		mark(verdict(v), float64(left+140*v), bottom+42)
		fmt.Fprintf(w, `<text x="%d" y="%d">%s</text>`+"\n", left+140*v+12, bottom+46, m.name)
	}
	fmt.Fprintln(w, "</svg>")
}
