import msgspec


class BusSettings(msgspec.Struct): ...


class StoreSettings(msgspec.Struct): ...


class RunnerSettings(msgspec.Struct): ...
