"""The built-in task families, by name."""

from omrl_core.envs.metaworld_names import GOALS, POOLS

FAMILIES = {
    "point-robot": "envs.point:PointRobot",
    "point-robot-sparse": "envs.point:PointRobotSparse",
    "point-robot-short": "envs.point:PointRobotShort",
    "cheetah-vel": "envs.cheetah:CheetahVel",
    "cheetah-dir": "envs.cheetah:CheetahDir",
    "ant-dir": "envs.ant:AntDir",
    "ant-dir-pearl": "envs.ant:AntDirPearl",
    "humanoid-dir": "envs.humanoid:HumanoidDir",
    "humanoid-dir-pearl": "envs.humanoid:HumanoidDirPearl",
    "hopper-param": "envs.randomised:HopperParam",
    "walker-param": "envs.randomised:WalkerParam",
    **dict.fromkeys(POOLS, "envs.metaworld_pools:MetaWorldPool"),
    **dict.fromkeys(GOALS, "envs.metaworld:MetaWorld"),
}
