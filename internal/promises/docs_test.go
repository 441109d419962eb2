package promises

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// TestDocs checks that each Go snippet is part of an Example or an example program, and that each link leads somewhere.
func TestDocs(t *testing.T) {
	root := os.DirFS("../..")
	if _, err := fs.Stat(root, "examples"); err != nil {
		t.Skip("the examples are a module of their own, which a download of this one lacks")
	}
	read := func(patterns ...string) map[string]string {
		files := map[string]string{}
		for _, pattern := range patterns {
			names, _ := fs.Glob(root, pattern)
			for _, name := range names {
				data, err := fs.ReadFile(root, name)
				if err != nil {
					t.Fatal(err)
				}
				files[name] = string(data)
			}
		}
		return files
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var code strings.Builder
	for _, text := range read("example_test.go", "*/example_test.go", "examples/*/*.go") {
		code.WriteString(squeeze(text))
	}

	snippets := 0
	for name, text := range read("*.md", "docs/*.md") {
		for _, m := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if snippets++; !strings.Contains(code.String(), squeeze(m[1])) {
				t.Errorf("%s has code that nothing compiles:\n%s", name, m[1])
			}
		}
		for _, m := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := fs.Stat(root, path.Join(path.Dir(name), m[1])); err != nil {
				t.Errorf("%s has a dead link: %v", name, err)
			}
		}
	}
	if snippets == 0 {
		t.Error("no snippets were found")
	}
}
