"""Run folders, and what every stage needs to work in one."""
