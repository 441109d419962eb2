package main

import (
	"context"
	"fmt"
)

func lint(ctx context.Context, c *console, args []string) (int, error) {
	operands, err := parseFlags(newFlags("lint"), args)
	if err != nil {
		return 0, err
	}
	r, err := loadRobots(ctx, c, "lint", operands, defaultAgent())
	if err != nil {
		return 0, err
	}
	if r.missing != 0 {
		return 0, fmt.Errorf("%s answered %d, so there is no file to lint", r.name, r.missing)
	}
	for _, d := range r.Diagnostics {
		c.println(fmt.Sprintf("%s:%d: %s [%s]", r.name, d.Line, d.Message, d.Code))
	}
	if len(r.Diagnostics) > 0 {
		return exitFinding, nil
	}
	return exitOK, nil
}
