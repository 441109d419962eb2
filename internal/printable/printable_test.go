package printable

import (
	"strings"
	"testing"
)

func TestString(t *testing.T) {
	if got, want := String("é \"a\\\" \x1b[0m\r\n\x7f\x9b\u009b\u202e\uFFFD"), `é "a\" \x1b[0m\r\n\x7f\x9b\u009b\u202e`+"\uFFFD"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Short(strings.Repeat("x", 9999)); got != strings.Repeat("x", 500)+"…" {
		t.Errorf("got %d bytes", len(got))
	}
}
