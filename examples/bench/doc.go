// Package bench measures polite, beside github.com/temoto/robotstxt where that does the same work.
//
//	go test ./examples/bench -run - -bench . [-files DIR]
//
// DIR holds robots.txt files of your own; without it, they are generated.
package bench
