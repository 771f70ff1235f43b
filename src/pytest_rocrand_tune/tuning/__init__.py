"""The main job: search the launch configs, choose one, and write it to rocRAND's headers."""
