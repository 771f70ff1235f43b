"""Real git repositories."""

import subprocess


def git(folder, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test")
    done = subprocess.run(["git", "-C", folder, *identity, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all(folder):
    """The new commit's short hash. The first call makes the repository, on the branch develop."""
    git(folder, "init", "--quiet", "--initial-branch=develop")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=all")
    return git(folder, "rev-parse", "--short=12", "HEAD")
