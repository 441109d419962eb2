package match

import (
	"cmp"
	"slices"
	"strings"

	"github.com/polite/polite/parse"
)

// An index finds the rule that decides a target without looking at most rules.
//
// A rule's head is its pattern up to the first * or a final $, and only a rule
// whose head is a prefix of the target can match. The rules are sorted by
// head, and each links to the nearest one before it whose head is a prefix of
// its own. So all that can match lie on one chain of links, which starts at the
// last rule whose head sorts no later than the target.
type index struct {
	text  string // all patterns, so that a policy is few objects and has few pointers
	rules []rule
}

// A rule is a range of the index's text: the pattern in the one spelling,
// and then the pattern as written, if that differs.
type rule struct {
	start, headEnd, end, writtenEnd uint32

	link  int32 // -1 at the end of a chain
	line  int32
	needs uint32 // the signature of the bytes that a match must have

	allow    bool
	anchored bool // ends in $
	implied  bool // not a line of its own: Google's Allow for the folder of an index.html
}

func (x *index) head(r *rule) string { return x.text[r.start:r.headEnd] }

func newIndex(d parse.Dialect, groups []*parse.Group) index {
	count, size := 0, 0
	for _, g := range groups {
		count += len(g.Rules)
		for _, r := range g.Rules {
			size += len(r.Pattern)
		}
	}
	b := indexBuilder{rules: make([]rule, 0, count)}
	b.text.Grow(size)
	for _, g := range groups {
		for _, r := range g.Rules {
			switch {
			case r.Pattern == "" || r.Pattern[0] != '/' && r.Pattern[0] != '*':
			case d == parse.Google:
				b.addGoogle(r)
			default:
				b.addRFC(r)
			}
		}
	}
	x := index{b.text.String(), b.rules}
	if b.text.Len() != size {
		x.text = strings.Clone(x.text) // drops the builder's spare room
	}
	slices.SortFunc(x.rules, func(a, b rule) int { return strings.Compare(x.head(&a), x.head(&b)) })
	x.link()
	return x
}

type indexBuilder struct {
	text  strings.Builder
	rules []rule
}

func (b *indexBuilder) addRFC(r parse.Rule) {
	pattern, sig := r.Pattern, signature(r.Pattern)
	if sig&(sigUnusual|sigDollar) != 0 {
		pattern = spellPattern(pattern)
		sig = signature(pattern)
	}
	b.add(r, pattern, sig)
}

func (b *indexBuilder) addGoogle(r parse.Rule) {
	pattern := spellGooglePattern(r.Pattern)
	b.add(r, pattern, signature(pattern))
	if name := strings.LastIndexByte(pattern, '/') + 1; r.Allow && name > 0 && strings.HasPrefix(pattern[name:], "index.htm") {
		folder := pattern[:name] + "$"
		b.add(r, folder, signature(folder))
		b.rules[len(b.rules)-1].implied = true
	}
}

func (b *indexBuilder) add(written parse.Rule, pattern string, sig uint32) {
	head, anchored := pattern, false
	if sig&(sigStar|sigDollar) != 0 {
		head, anchored = cutHead(pattern)
	}
	start := b.text.Len()
	b.text.WriteString(pattern)
	if pattern != written.Pattern {
		b.text.WriteString(written.Pattern)
	}
	b.rules = append(b.rules, rule{
		start:      uint32(start),
		headEnd:    uint32(start + len(head)),
		end:        uint32(start + len(pattern)),
		writtenEnd: uint32(b.text.Len()),
		line:       int32(written.Line),
		needs:      sig &^ (sigStar | sigDollar),
		allow:      written.Allow,
		anchored:   anchored,
	})
}

func cutHead(pattern string) (head string, anchored bool) {
	head, anchored = strings.CutSuffix(pattern, "$")
	head, _, _ = strings.Cut(head, "*")
	return head, anchored
}

func (x *index) link() {
	for i := range x.rules {
		r, above := &x.rules[i], int32(i-1)
		for above >= 0 && !strings.HasPrefix(x.head(r), x.head(&x.rules[above])) {
			above = x.rules[above].link
		}
		r.link = above
	}
}

// decide returns the verdict on a spelled target, and the rule behind it if there is one.
// Folded is the target after foldQuery, and sig covers both.
func (x *index) decide(target, folded string, sig uint32) (allowed bool, best *rule) {
	// A head that reaches into the query has a ?, so heads always meet the folded target.
	low, high := 0, len(x.rules)
	for low < high {
		if middle := (low + high) / 2; x.head(&x.rules[middle]) <= folded {
			low = middle + 1
		} else {
			high = middle
		}
	}
	i := int32(low - 1)
	for i >= 0 && !strings.HasPrefix(folded, x.head(&x.rules[i])) {
		i = x.rules[i].link
	}
	for ; i >= 0; i = x.rules[i].link {
		r := &x.rules[i]
		if r.needs&^sig != 0 || best != nil && !r.beats(best) {
			continue
		}
		t := target
		if r.needs&sigQuestion != 0 {
			t = folded
		}
		if matchesTail(x.text[r.headEnd:r.end], t[r.headEnd-r.start:], r.anchored) {
			best = r
		}
	}
	return best == nil || best.allow, best
}

// beats puts the longer pattern first, then Allow, then the earlier line.
func (r *rule) beats(other *rule) bool {
	if length, otherLength := r.end-r.start, other.end-other.start; length != otherLength {
		return length > otherLength
	}
	if r.allow != other.allow {
		return r.allow
	}
	return r.start < other.start
}

// matchesTail matches what follows a pattern's head against what follows it in
// a target. Taking each piece at its first occurrence never needs undoing.
func matchesTail(tail, rest string, anchored bool) bool {
	if anchored {
		star := strings.LastIndexByte(tail, '*')
		if star < 0 {
			return rest == ""
		}
		var ok bool
		if rest, ok = strings.CutSuffix(rest, tail[star+1:len(tail)-1]); !ok {
			return false
		}
		tail = tail[:star]
	}
	for tail != "" {
		piece := tail[1:]
		if star := strings.IndexByte(piece, '*'); star >= 0 {
			piece = piece[:star]
		}
		i := strings.Index(rest, piece)
		if i < 0 {
			return false
		}
		tail, rest = tail[1+len(piece):], rest[i+len(piece):]
	}
	return true
}

func (x *index) asWritten(r *rule) parse.Rule {
	pattern := x.text[r.start:r.end]
	if r.writtenEnd > r.end {
		pattern = x.text[r.end:r.writtenEnd]
	}
	return parse.Rule{Allow: r.allow, Pattern: pattern, Line: int(r.line)}
}

func (x *index) allAsWritten() (rules []parse.Rule) {
	inFileOrder := slices.SortedFunc(slices.Values(x.rules), func(a, b rule) int { return cmp.Compare(a.start, b.start) })
	for _, r := range inFileOrder {
		if !r.implied {
			rules = append(rules, x.asWritten(&r))
		}
	}
	return rules
}
