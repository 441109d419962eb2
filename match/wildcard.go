package match

import "strings"

// cutHead returns a pattern up to its first * or a final $, and whether it has the latter.
func cutHead(pattern string) (head string, anchored bool) {
	head, anchored = strings.CutSuffix(pattern, "$")
	head, _, _ = strings.Cut(head, "*")
	return head, anchored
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
		i := find(rest, piece)
		if i < 0 {
			return false
		}
		tail, rest = tail[1+len(piece):], rest[i+len(piece):]
	}
	return true
}

// find is strings.Index. On a long string that stops at each occurrence of the
// piece's first byte, which a site can space out to make it five times slower.
// On a short one it compares many positions at once, so search in windows.
func find(s, piece string) int {
	const window = 64
	start := 0
	for ; len(piece) > 1 && len(piece) < 12 && len(s)-start > window; start += window - len(piece) + 1 {
		if i := strings.Index(s[start:start+window], piece); i >= 0 {
			return start + i
		}
	}
	if i := strings.Index(s[start:], piece); i >= 0 {
		return start + i
	}
	return -1
}
