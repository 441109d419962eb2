package match_test

import "testing"

func TestClean(t *testing.T) {
	p := compile("Clean-param: s&from /forum*/thread\nClean-param: tag\nClean-param: é /é")
	for url, want := range map[string]string{
		"https://a.test/forum2/thread/1?from=x&t=%7e+&s&s=2#s=3": "https://a.test/forum2/thread/1?t=%7e+#s=3",
		"/forum/list?s=1&tag=2&Tag=3&tags=4":                     "/forum/list?s=1&Tag=3&tags=4",
		"https://a.test?tag=1#x":                                 "https://a.test#x",
		"/%c3%a9?%C3%A9=1&a=tag":                                 "/%c3%a9?a=tag",
		"/a?":                                                    "/a?",
		"/a?b&&c":                                                "/a?b&&c",
		"/a#b?tag=1":                                             "/a#b?tag=1",
	} {
		if got := p.Clean(url); got != want {
			t.Errorf("Clean(%s) = %s, want %s", url, got, want)
		}
	}
}
