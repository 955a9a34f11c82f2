"""The built-in task families, by name."""

from omrl_core.envs.metaworld_names import GOALS

FAMILIES = {
    "point-robot": "envs.point:PointRobot",
    "point-robot-sparse": "envs.point:PointRobotSparse",
    "point-robot-short": "envs.point:PointRobotShort",
    "cheetah-vel": "envs.cheetah:CheetahVel",
    "cheetah-dir": "envs.cheetah:CheetahDir",
    "ant-dir": "envs.ant:AntDir",
    "humanoid-dir": "envs.humanoid:HumanoidDir",
    "hopper-param": "envs.randomised:HopperParam",
    "walker-param": "envs.randomised:WalkerParam",
    **dict.fromkeys(GOALS, "envs.metaworld:MetaWorld"),
}
