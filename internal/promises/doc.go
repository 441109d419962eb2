// Package promises holds only tests, of what each release must keep: the
// exported API in api.txt, light imports, and docs whose code compiles.
package promises
