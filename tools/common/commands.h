/*
 * The subcommands of vecfs. Each takes its own name as argv[0], handles --help, and returns the
 * exit status.
 */
#pragma once

#define EXIT_USAGE 2

int mount_main(int argc, char **argv);
int unmount_main(int argc, char **argv);
int serve_main(int argc, char **argv);
int check_main(int argc, char **argv);
int sync_main(int argc, char **argv);
int ls_main(int argc, char **argv);
int ctl_main(int argc, char **argv);
int export_main(int argc, char **argv);
int find_main(int argc, char **argv);
int mcp_main(int argc, char **argv);
int query_main(int argc, char **argv);
int follow_main(int argc, char **argv);
int import_main(int argc, char **argv);
int import_chroma_main(int argc, char **argv);
int mirror_main(int argc, char **argv);
int model_main(int argc, char **argv);
