<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol name="0" type="marker">
        <layer class="SimpleMarker">
          <Option type="Map">
            <Option name="name" type="QString" value="cross2"/>
            <Option name="outline_color" type="QString" value="255,40,40,255"/>
            <Option name="outline_width" type="QString" value="0.8"/>
            <Option name="size" type="QString" value="3.5"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
