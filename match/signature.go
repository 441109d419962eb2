package match

// A signature is the set of kinds of byte in a string. One pass computes it, and
// it answers two questions: whether the string needs respelling, and whether
// a target lacks a byte that a wildcard rule needs, which spares the search.
const (
	sigUnusual = 1 << iota // not a byte that stands for itself, nor * or $
	sigStar
	sigDollar
	sigDot
	sigQuestion
	sigEquals
	sigAmpersand
	sigUnderscore
	sigDash
	sigDigit
	sigUpper
	sigLower // and the 20 bits above it, which the letters share

	sigWildcard      = sigStar | sigDollar
	sigNeedsSpelling = sigUnusual | sigWildcard
)

var byteKinds = func() (kinds [256]uint32) {
	for i := range kinds {
		switch b := byte(i); {
		case !standsForItself(b):
			kinds[b] = sigUnusual
		case isDigit(b):
			kinds[b] = sigDigit
		case 'A' <= b && b <= 'Z':
			kinds[b] = sigUpper
		case 'a' <= b && b <= 'z':
			kinds[b] = sigLower << ((b - 'a') % 21)
		}
	}
	kinds['*'], kinds['$'], kinds['.'], kinds['?'] = sigStar, sigDollar, sigDot, sigQuestion
	kinds['='], kinds['&'], kinds['_'], kinds['-'] = sigEquals, sigAmpersand, sigUnderscore, sigDash
	return kinds
}()

func signature(s string) (sig uint32) {
	if len(s) < 8 {
		for i := range len(s) {
			sig |= byteKinds[s[i]]
		}
		return sig
	}
	// Unrolled, since this is much of both compiling and matching. The last eight may overlap.
	for i := 0; i < len(s); i += 8 {
		k, b := &byteKinds, s[min(i, len(s)-8):][:8]
		sig |= k[b[0]] | k[b[1]] | k[b[2]] | k[b[3]] | k[b[4]] | k[b[5]] | k[b[6]] | k[b[7]]
	}
	return sig
}
