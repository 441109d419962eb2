package match

import "strings"

const robotsPath = "/robots.txt"

// cutTarget returns url from its path on, and whether it is a URL or a path at all.
func cutTarget(url string) (string, bool) {
	if url != "" && url[0] == '/' {
		return url, true
	}
	_, target, ok := cutOrigin(url)
	if target == "" || target[0] != '/' {
		target = "/" + target
	}
	return target, ok
}

// cutOrigin splits url after its scheme://host, which a path has none of.
func cutOrigin(url string) (origin, rest string, ok bool) {
	endsHost := func(b byte) bool { return b == '/' || b == '?' || b == '#' }
	if url == "" || endsHost(url[0]) {
		return "", url, true
	}
	scheme, _, found := strings.Cut(url, "://")
	if !found || !isScheme(scheme) {
		return "", "", false
	}
	end := len(scheme) + len("://")
	for end < len(url) && !endsHost(url[end]) {
		end++
	}
	return url[:end], url[end:], true
}

func isScheme(s string) bool {
	for i := range len(s) {
		if b := s[i]; !isLetter(b) && (i == 0 || !isDigit(b) && b != '+' && b != '-' && b != '.') {
			return false
		}
	}
	return s != ""
}

// googleTarget returns the path and query of url as Google's matcher finds them.
func googleTarget(url string) string {
	url, _, _ = strings.Cut(strings.TrimPrefix(url, "//"), "#")
	start := strings.IndexAny(url, "/?;")
	if start > 0 && strings.HasPrefix(url[start-1:], "://") {
		url = url[start+len("//"):]
		start = strings.IndexAny(url, "/?;")
	}
	switch {
	case start < 0:
		return "/"
	case url[start] != '/':
		return "/" + url[start:]
	}
	return url[start:]
}

func hasDotSegments(target string) bool {
	for {
		_, rest, found := strings.Cut(target, "/.")
		if !found {
			return false
		}
		if after := strings.TrimPrefix(rest, "."); after == "" || after[0] == '/' || after[0] == '?' {
			return true
		}
		target = rest
	}
}

// removeDotSegments resolves . and .. in the path of a target (RFC 3986 5.2.4).
func removeDotSegments(target string) string {
	if !hasDotSegments(target) {
		return target
	}
	// The copy keeps the caller's string from escaping, so that it can stay on a stack.
	path, _, _ := strings.Cut(strings.Clone(target), "?")
	var kept []string
	endsInDots := false
	for segment := range strings.SplitSeq(path[1:], "/") {
		endsInDots = segment == "." || segment == ".."
		if !endsInDots {
			kept = append(kept, segment)
		} else if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
	}
	if endsInDots {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/") + target[len(path):]
}

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
